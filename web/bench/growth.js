// The public operations, and odd shapes, at a size that the caller picks. Each result is checked.
import { Buffer } from 'buffer'
import { once } from 'events'
import { open, remove, salvage, verify } from 'vfsmirror'
import { check, timed } from './measure.js'

const MiB = 1 << 20
const range = (n) => Array.from({ length: n }, (_, i) => i)
const kibibyte = new Uint8Array(1024).fill(120)

/** Makes n files, a hundred to a folder, and returns their paths. */
function plant(fs, n) {
  return range(n).map((i) => {
    const dir = `/tree/d${Math.floor(i / 100)}`
    if (i % 100 === 0) fs.mkdirSync(dir, { recursive: true })
    fs.writeFileSync(`${dir}/f${i}`, kibibyte)
    return `${dir}/f${i}`
  })
}

async function count(iterable, sizeOf = () => 1) {
  let total = 0
  for await (const item of iterable) total += sizeOf(item)
  return total
}

/**
 * `size` is the usual one. `run` gets the size to use, `time`, which makes a row of a piece of work,
 * and `start`, which opens a stored session by a short name.
 */
export const scenarios = {
  paths: { size: 3000, unit: 'files', async run(n, time, start) {
    let session = await start('a'), paths
    const entries = n + n / 100
    await time('writeFile, flush', () => ((paths = plant(session.fs, n)), session.flush()))
    await session.close()
    await time('open', async () => (session = await start('a')))
    const { fs } = session
    const each = (name, call) => time(name, () => (paths.forEach(call), session.flush()))
    await each('readFile', (path) => check(fs.readFileSync(path).length === 1024))
    await each('stat, lstat, access, realpath', (path) => check(fs.statSync(path).ino === fs.lstatSync(path).ino && !fs.accessSync(path) && fs.realpathSync(path) === path))
    await each('open, read, write, truncate, close', (path) => {
      const fd = fs.openSync(path, 'r+')
      check(fs.readSync(fd, Buffer.alloc(100)) + fs.writeSync(fd, 'new') === 103)
      fs.ftruncateSync(fd, 1000)
      fs.closeSync(fd)
    })
    await time('callbacks', () => Promise.all(paths.map((path) => new Promise((resolve) => fs.stat(path, (error) => resolve(check(!error)))))))
    await time('promises', () => Promise.all(paths.map((path) => fs.promises.stat(path))))
    await time('readdir, recursive', () => check(fs.readdirSync('/tree', { recursive: true }).length === entries))
    await time('glob', () => check(fs.globSync('/tree/**/f*').length === n))
    await time('cp, recursive', () => (fs.cpSync('/tree', '/copy', { recursive: true }), session.flush()))
    await each('chmod, utimes', (path) => (fs.chmodSync(path, 0o600), fs.utimesSync(path, 1, 1)))
    await each('link, symlink, readlink', (path) => (fs.linkSync(path, `${path}.hard`), fs.symlinkSync(path, `${path}.soft`), check(fs.readlinkSync(`${path}.soft`) === path)))
    await each('rename, unlink', (path) => (fs.renameSync(`${path}.hard`, `${path}.soft`), fs.unlinkSync(`${path}.soft`)))
    await time('rm, recursive', () => (fs.rmSync('/tree', { recursive: true }), session.flush()))
  } },

  history: { size: 3000, unit: 'files', async run(n, time, start, where) {
    const session = await start('a'), { fs, snapshots } = session
    const paths = plant(fs, n)
    await session.flush()
    let tar
    await time('exportTar', async () => (tar = await session.exportTar('/tree')))
    await time('open with an image', async () => (await open({ images: [tar] })).close())
    await time('create a snapshot', () => snapshots.create('first'))
    await time('open a snapshot', async () => (await snapshots.open('first')).close())
    paths.forEach((path, i) => i % 2 && fs.appendFileSync(path, 'x'))
    await time('diff', async () => check((await snapshots.diff('first')).length === n / 2))
    await time('restore', async () => check((await snapshots.restore('first')).differences.length === n / 2))
    await time('delete a snapshot', () => snapshots.delete('first'))
    await time('importTar, flush', async () => (await session.importTar(tar, '/copy'), session.flush()))
    await session.close()
    await time('verify', async () => check((await verify(where('a'))).damage.length === 0))
    await time('salvage', async () => check((await salvage(where('a'), where('b'))).damage.length === 0))
  } },

  watching: { size: 1000, unit: 'files', async run(n, time, start) {
    const { fs } = await start('a')
    const paths = plant(fs, n)
    /** Starts what watches, changes every file, and stops once each change was told. */
    const told = (watch) => new Promise((resolve) => {
      let left = n
      const stop = watch(() => --left === 0 && resolve(stop()))
      for (const path of paths) fs.appendFileSync(path, 'x')
    })
    await time('watch each', () => told((tell) => {
      const watchers = paths.map((path) => fs.watch(path, tell))
      return () => watchers.forEach((watcher) => watcher.close())
    }))
    await time('watchFile each', () => told((tell) => {
      paths.forEach((path) => fs.watchFile(path, { interval: 1 }, tell))
      return () => paths.forEach((path) => fs.unwatchFile(path))
    }))
  } },

  flushes: { size: 100, unit: 'calls', async run(n, time, start) {
    const { fs, snapshots } = await start('a')
    await time('append, fsync', () => range(n).forEach(() => fs.appendFileSync('/log', kibibyte, { flush: true })))
    await time('append, snapshot', async () => {
      for (const i of range(n)) await (fs.appendFileSync('/log', 'x'), snapshots.create(`s${i}`))
    })
  } },

  processes: { size: 50, unit: 'processes', async run(n, time, start) {
    const { childProcess: { spawn } } = await start('a', { shell: true })
    await time('spawn at once', () => Promise.all(range(n).map(async () => check((await once(spawn('sh', ['-c', 'echo >> /log']), 'close'))[0] === 0))))
  } },

  pipe: { size: 20, unit: 'MiB', async run(n, time, start) {
    const { childProcess: { spawn } } = await start('a', { shell: true })
    await time('pipe through cat', async () => {
      const { stdin, stdout } = spawn('cat')
      const piece = Buffer.alloc(MiB)
      range(n).forEach(() => stdin.write(piece))
      stdin.end()
      check((await count(stdout, (chunk) => chunk.length)) === n * MiB)
    })
  } },

  wide: { size: 20_000, unit: 'entries in one directory', async run(n, time, start) {
    let session = await start('a')
    const names = range(n).map((i) => `/${Math.imul(i, 2654435761) >>> 0}`)
    await time('create, flush', () => (names.forEach((name) => session.fs.writeFileSync(name, '')), session.flush()))
    await session.close()
    await time('open', async () => (session = await start('a')))
    await time('readdir', () => check(session.fs.readdirSync('/').length === n))
    await time('opendir', async () => check((await count(session.fs.opendirSync('/'))) === n))
    await time('unlink, flush', () => (names.forEach((name) => session.fs.unlinkSync(name)), session.flush()))
  } },

  deep: { size: 100, unit: 'levels', async run(n, time, start) {
    const { fs, flush } = await start('a')
    const bottom = '/d'.repeat(n)
    await time('mkdir, flush', () => (range(20).forEach((i) => fs.mkdirSync(`/${i}${bottom}`, { recursive: true })), flush()))
    await time('write at the bottom', () => (range(5000).forEach((i) => fs.writeFileSync(`/0${bottom}/f${i}`, 'x')), flush()))
    await time('rename and rm the top', () => (range(20).forEach((i) => (fs.renameSync(`/${i}`, '/old'), fs.rmSync('/old', { recursive: true }))), flush()))
  } },

  small: { size: 100_000, unit: 'writes', async run(n, time, start) {
    const { fs, flush } = await start('a')
    await time('appends of 10 bytes', () => (range(n).forEach(() => fs.appendFileSync('/log', '123456789\n')), flush()))
    const fd = fs.openSync('/log', 'r+')
    await time('a tenth as many random overwrites', () => (range(n / 10).forEach((i) => fs.writeSync(fd, 'abc', (i * 7919 * 31) % (10 * n - 3))), flush()))
    await time('read what they left', () => check(fs.readFileSync('/log').length === 10 * n))
  } },

  large: { size: 50, unit: 'MiB in one file', async run(n, time, start) {
    let session = await start('a')
    await time('writeFile, flush', () => (session.fs.writeFileSync('/file', new Uint8Array(n * MiB).fill(1)), session.flush()))
    await session.close()
    session = await start('a')
    const { fs } = session
    await time('readFile', () => check(fs.readFileSync('/file').length === n * MiB))
    await time('copy by streams', async () => (await once(fs.createReadStream('/file').pipe(fs.createWriteStream('/copy')), 'close'), session.flush()))
    await time('unlink the first, flush', () => (fs.unlinkSync('/file'), session.flush()))
  } },

  sessions: { size: 5, unit: 'sessions', async run(n, time, start) {
    await time('open at once, write, close', async () => {
      const sessions = await Promise.all(range(n).map((i) => start(`s${i}`)))
      await Promise.all(sessions.map((session) => (plant(session.fs, 100), session.close())))
    })
  } },
}

/** Returns the milliseconds of each row of a scenario, and leaves no store behind. */
export async function grow(scenario, size, locate = (name) => ({ name })) {
  const times = {}, sessions = [], names = new Set()
  const where = (name) => (names.add(name), locate(name))
  async function start(name, options) {
    const session = await open({ ...where(name), ...options })
    sessions.push(session)
    return session
  }
  await scenarios[scenario].run(size, async (name, work) => void (times[name] = await timed(work)), start, where)
  for (const session of sessions) await session.close()
  for (const name of names) await remove(locate(name))
  return times
}
