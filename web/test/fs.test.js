import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { compare } from './support/compare.js'
import { sleep, until } from './support/until.js'

const forms = {
  sync: (fs, name) => fs[`${name}Sync`],
  callback: (fs, name) => promisify(fs[name]),
  promise: (fs, name) => fs.promises[name],
}
const names = ['f', 'd', 'd/sub', 'link', 'dangling', 'loop', 'missing', 'missing/x', 'f/x', 'f/', 'n'.repeat(256)]
const sorted = (list) => list.sort((a, b) => (String(a.name ?? a) < String(b.name ?? b) ? -1 : 1))

/** Notes all of the directory. */
function survey(fs, dir, note) {
  for (const name of fs.readdirSync(dir).sort()) {
    const stats = fs.lstatSync(`${dir}/${name}`)
    note(name, stats, stats.isFile() && fs.readFileSync(`${dir}/${name}`), stats.isSymbolicLink() && fs.readlinkSync(`${dir}/${name}`))
    if (stats.isDirectory()) survey(fs, `${dir}/${name}`, note)
  }
}

compare('mkdir -p names the first directory that it made', ({ fs, at, note }) => {
  for (let there = 0; there < 12; there++) {
    for (let made = 0; made < 12; made++) {
      const top = at(`${there}-${made}${'/a'.repeat(there)}`)
      fs.mkdirSync(top, { recursive: true })
      note(fs.mkdirSync(top + '/b'.repeat(made), { recursive: true }))
    }
  }
})

const unary = [
  ['stat'], ['lstat'], ['stat', { bigint: true }], ['access'], ['access', 1], ['readFile'], ['readFile', 'latin1'], ['readlink'],
  ['writeFile', 'é'], ['writeFile', 'ff00', { encoding: 'hex', mode: 0o600, flag: 'wx' }], ['appendFile', Buffer.from('more')],
  ['mkdir'], ['mkdir', { recursive: true, mode: 0o700 }], ['unlink'], ['rmdir'], ['rm'], ['rm', { recursive: true, force: true }],
  ['chmod', '741'], ['truncate', 3], ['utimes', 1, 2],
]
// Node's own forms disagree on these, because they are written in JavaScript.
const quirks = { mkdir: ['dangling', 'loop', 'f/'], rm: ['f/x', 'f/', names.at(-1)] }

for (const [form, pick] of Object.entries(forms)) {
  for (const [call, ...args] of unary) {
    compare(`${form} ${call} ${JSON.stringify(args)}`, async ({ fs, at, note, attempt }) => {
      for (const name of names.filter((name) => !(args[0]?.recursive && quirks[call]?.includes(name))).reverse()) {
        await attempt(() => pick(fs, call)(at(name), ...args))
      }
      survey(fs, at('.'), note)
    })
  }

  for (const call of ['rename', 'link', 'symlink', 'copyFile']) {
    compare(`${form} ${call}`, async ({ fs, at, note, attempt }) => {
      const pairs = 'missing>x f>missing/x d>d/sub/in d/sub>f f>d f>f f>d/g link>new d/g>d/h d>e'.split(' ')
      for (const [from, to] of pairs.map((pair) => pair.split('>'))) {
        if (call !== 'copyFile' || !/^d(\/sub)?$/.test(from)) await attempt(() => pick(fs, call)(at(from), at(to)))
      }
      survey(fs, at('.'), note)
    })
  }

  compare(`${form} listings, real paths and copies`, async ({ fs, at, note, attempt }) => {
    const [readdir, realpath, cp, mkdtemp, opendir] = ['readdir', 'realpath', 'cp', 'mkdtemp', 'opendir'].map((name) => pick(fs, name))
    for (const options of [undefined, 'buffer', { withFileTypes: true }, { recursive: true }, { recursive: true, withFileTypes: true }]) {
      await attempt(async () => sorted(await readdir(at('d'), options)))
    }
    for (const name of ['f', 'missing']) await attempt(() => readdir(at(name)))
    note(await realpath(at('d/../link')), await realpath(Buffer.from(at('link')), 'buffer'), fs.realpathSync.native(at('link')))
    await attempt(() => fs.realpathSync.native(at('dangling')))
    note((await mkdtemp(at('d/sub/t-'))).length)
    fs.rmSync(at('d/sub'), { recursive: true })

    const dir = await opendir(at('d'))
    for await (const entry of dir) note(entry)
    await attempt(() => dir.read())
    const busy = await opendir(at('d/..'))
    const reading = busy.read()
    note(await (async () => busy.closeSync())().catch((error) => error.code), Boolean(await reading), busy.closeSync())

    fs.symlinkSync('g', at('d/l'))
    await cp(at('d'), at('x/copy'), { recursive: true })
    await cp(at('d'), at('verbatim'), { recursive: true, verbatimSymlinks: true, filter: (from) => !from.endsWith('/g') })
    await cp(at('f'), at('d/g'), { force: false })
    for (const [from, to, options] of [['d', 'y'], ['d', 'd/in', { recursive: true }], ['f', 'd'], ['f', 'd/g', { force: false, errorOnExist: true }]]) {
      note(await (async () => cp(at(from), at(to), options))().catch((error) => error.code))
    }
    survey(fs, at('.'), note)
  })
}

compare('open flags and descriptors', async ({ fs, at, note, attempt }) => {
  const { O_DIRECTORY, O_NOFOLLOW } = fs.constants
  for (const flags of ['r', 'r+', 'w', 'w+', 'wx', 'a', 'a+', 'ax+', 'as', 'q', O_DIRECTORY, O_NOFOLLOW]) {
    for (const name of ['link', 'd', `new-${flags}`]) {
      fs.writeFileSync(at('f'), '0123456789')
      await attempt(async () => {
        const fd = fs.openSync(at(name), flags, 0o640)
        const buffer = Buffer.alloc(6)
        await attempt(() => fs.writeSync(fd, 'ab'))
        await attempt(() => fs.writeSync(fd, Buffer.from('WXYZ'), 1, 2, 5))
        await attempt(() => [fs.readSync(fd, buffer, 1, 3, 1), fs.readSync(fd, buffer, { offset: 4 }), buffer])
        await attempt(() => fs.ftruncateSync(fd, 12))
        await attempt(() => [fs.fsyncSync(fd), fs.fdatasyncSync(fd), fs.fchmodSync(fd, 0o711), fs.fstatSync(fd)])
        fs.closeSync(fd)
        await attempt(() => fs.closeSync(fd))
        return fs.readFileSync(at(name))
      })
    }
  }
  const fd = fs.openSync(at('v'), 'w+')
  note(await promisify(fs.write)(fd, 'é!'), await promisify(fs.writev)(fd, [Buffer.from('a'), Buffer.from('bc')]))
  note(await promisify(fs.readv)(fd, [Buffer.alloc(2), Buffer.alloc(9)], 0))
  note(await new Promise((resolve) => fs.read(fd, Buffer.alloc(2), 0, 2, 3, (...answer) => resolve(answer))))
  fs.closeSync(fd)
})

compare('FileHandle', async ({ fs, at, note, attempt }) => {
  const handle = await fs.promises.open(at('f'), 'r+')
  note(await handle.read(Buffer.alloc(3), 0, 3), await handle.write('é'), await handle.readFile('utf8'))
  await handle.appendFile('tail')
  await handle.writeFile(['a', Buffer.from('b')])
  await fs.promises.rename(at('f'), at('moved'))
  await Promise.all([handle.chmod(0o600), handle.sync(), handle.datasync()])
  note(await handle.stat(), await handle.read({ buffer: Buffer.alloc(4), position: 14 }))
  await handle.close()
  await handle.close()
  note(handle.fd, await handle.stat().catch((error) => error.code))
  await fs.promises.writeFile(at('chunks'), (async function* () { yield* ['x', 'y'] })())
  await attempt(() => fs.promises.readFile(at('chunks'), { signal: AbortSignal.abort() }))
  survey(fs, at('.'), note)
})

compare('closing a FileHandle waits for its writes', async ({ fs, at, note }) => {
  const handle = await fs.promises.open(at('f'), 'w')
  await Promise.all([handle.writeFile(['a', 'b', 'c']), handle.close()])
  note(fs.readFileSync(at('f')))
})

compare("the habits of Node's own JavaScript", async ({ fs, at, note, attempt }) => {
  fs.symlinkSync('d/sub', at('down'))
  fs.symlinkSync('../g', at('d/sub/g'))
  const fd = fs.openSync(at('f'), 'r+')
  for (const call of [
    () => fs.readdirSync(at('.'), { recursive: true }).sort(), () => fs.readdirSync(at('down/..'), { recursive: true }).length > 0,
    () => fs.realpathSync(at('down/..')), () => fs.realpathSync.native(at('down/..')), () => fs.realpathSync(at('missing')),
    () => fs.writeSync(fd, 'a', -5), () => fs.writevSync(fd, [Buffer.from('b')], NaN), () => fs.appendFileSync(at('f'), 'c', { flag: null }),
    () => fs.mkdtempSync(at('missing/t')), () => fs.promises.cp(at('d'), at('e')), () => fs.promises.cp(at('f'), at('f')),
    () => fs.promises.cp(at('f'), at('d')), () => fs.promises.cp(at('d'), at('f')),
  ]) await attempt(call)
  fs.closeSync(fd)
  survey(fs, at('.'), note)
})

compare('times, names, large data and bad arguments', async ({ fs, at, note, attempt }) => {
  fs.utimesSync(at('f'), 1234.5, 1234.5)
  fs.lutimesSync(at('link'), new Date(5000), new Date(5000))
  const [stats, big] = [fs.statSync(at('link')), fs.lstatSync(at('link'), { bigint: true })]
  note(stats.mtimeMs, stats.mtime.toISOString(), stats instanceof fs.Stats, big.mtimeNs, big.mtimeMs, big.mtime.getTime())

  const raw = Buffer.concat([Buffer.from(at('d/sub/')), Buffer.from([0xff])])
  fs.writeFileSync(raw, '\ufeffwith a mark')
  fs.writeFileSync(pathToFileURL(at('d/sub/é 😀#')), new Uint16Array([1, 2]))
  note(fs.readdirSync(at('d/sub'), 'hex').sort(), fs.readFileSync(raw, 'utf8'), fs.readFileSync(at('d/sub/é 😀#')))

  const text = 'né'.repeat(1 << 20)
  fs.writeFileSync(at('large'), text)
  const fd = fs.openSync(at('large'))
  note(fs.readFileSync(at('large'), 'utf8') === text, fs.readFileSync(fd, 'utf8') === text, fs.closeSync(fd))

  note(fs.existsSync(at('dangling')), fs.existsSync(at('f')), fs.existsSync(null), fs.statSync(at('no'), { throwIfNoEntry: false }))
  for (const call of [
    () => fs.statSync(), () => fs.statSync(''), () => fs.statSync(at('a\0b')), () => fs.statSync(at('x/'.repeat(200_000))),
    () => fs.writeFileSync(at('f'), 5), () => fs.readFileSync(at('f'), 'klingon'), () => fs.chmodSync(at('f'), 'rwx'),
    () => fs.stat(at('f')), () => fs.stat(5, () => {}), () => fs.closeSync(-1), () => fs.readFileSync(new URL('https://localhost/')),
    () => fs.copyFileSync(at('f'), at('d/g'), fs.constants.COPYFILE_EXCL), () => fs.watch(at('missing')), () => fs.watchFile(at('f')),
    () => fs.watch(at('f'), { signal: 5 }),
  ]) await attempt(call)
  note(Object.keys(fs.constants).filter((name) => /^([FRWX]_OK|S_I|COPYFILE)/.test(name)).sort().map((name) => [name, fs.constants[name]]))
})

compare('a bad option is refused, and changes nothing', async ({ fs, at, note, attempt }) => {
  const booleans = {
    rm: ['recursive', 'force'], rmdir: ['recursive'], mkdir: ['recursive'], writeFile: ['flush'], appendFile: ['flush'],
    cp: ['recursive', 'force', 'dereference', 'errorOnExist', 'preserveTimestamps', 'verbatimSymlinks'],
  }
  const operands = { rm: [at('d')], rmdir: [at('d')], mkdir: [at('a/b')], writeFile: [at('f'), Buffer.of(1)], appendFile: [at('f'), Buffer.of(1)], cp: [at('f'), at('d/g')] }
  const mistakes = [
    ...Object.entries(booleans).flatMap(([call, names]) => names.flatMap((name) => ['false', 1].map((value) => [call, ...operands[call], { [name]: value }]))),
    ...[null, true, 'recursive', [], { recursive: true, maxRetries: -1 }, { recursive: true, retryDelay: '1' }].map((options) => ['rm', at('d'), options]),
    ...[null, { filter: true }, { mode: 8 }, { dereference: true, verbatimSymlinks: true }].map((options) => ['cp', at('f'), at('d/g'), options]),
    ['mkdir', at('a'), { mode: 'rwx' }], ['truncate', at('f'), '1'], ['truncate', at('f'), 1.5], ['chown', at('f'), '0', 0], ['chown', at('f'), 0, -2],
    ['utimes', at('f'), null, 1], ['open', at('f'), ['w']], ['open', at('f'), 1.5], ['copyFile', at('f'), at('d/g'), 8], ['opendir', at('d'), { bufferSize: 'x' }],
    ['writeFile', at('f'), '', { mode: -1 }], ['writeFile', at('f'), '', { signal: null }],
  ]
  for (const [call, ...args] of mistakes) {
    await attempt(() => fs[`${call}Sync`](...args))
  }
  for (const options of [{ flush: 'no' }, { fd: '3' }, { start: 0.5 }, { fs: {} }]) await attempt(() => fs.createWriteStream(at('f'), options))
  await attempt(() => fs.promises.writeFile(at('f'), ['a'], { flush: 'no' }))
  note(typeof fs.statSync(at('f'), { bigint: 'false' }).size)
  survey(fs, at('.'), note)
})

compare('watchFile transitions', async ({ fs, at, note }) => {
  const calls = []
  const isGoing = ({ ino, nlink }) => ino > 0 && nlink === 0 // Node polls on another thread, and may catch a file as it is removed
  const listener = (now, before) => isGoing(now) || calls.push([now.size, before.size, now.ino > 0, before.ino > 0, now.mtimeMs > 0])
  const other = () => {}
  const watcher = fs.watchFile(at('w'), { interval: 5 }, listener)
  note(fs.watchFile(at('w'), other) === watcher)
  fs.unwatchFile(at('w'), other)
  const put = (text) => (fs.writeFileSync(at('next'), text), fs.renameSync(at('next'), at('w')))
  for (const [i, step] of [() => {}, () => put('1'), () => put('22'), () => fs.unlinkSync(at('w')), () => put('333')].entries()) {
    step()
    await until(() => calls.length > i)
  }
  fs.unwatchFile(at('w'))
  await once(watcher, 'stop')
  fs.watchFile(at('f'), { interval: 5 }, listener)
  await sleep(50)
  fs.unwatchFile(at('f'), listener)
  note(calls)
})

compare('watch and its signals', async ({ fs, at, note, attempt }) => {
  const controller = new AbortController()
  const watcher = fs.watch(at('d'), { signal: controller.signal })
  for (const step of [() => fs.mkdirSync(at('d/new')), () => fs.appendFileSync(at('d/g'), '!'), () => fs.unlinkSync(at('d/g'))]) {
    step()
    note(await once(watcher, 'change'))
  }
  note(watcher.unref() === watcher, watcher.ref() === watcher)
  controller.abort()
  await once(watcher, 'close')
  watcher.close()
  await once(fs.watch(at('d'), { signal: AbortSignal.abort() }), 'close')
  await attempt(() => fs.promises.watch(at('d'), { signal: AbortSignal.abort() }).next())

  const later = new AbortController()
  const events = fs.promises.watch(at('d'), { signal: later.signal })
  const first = events.next()
  fs.mkdirSync(at('d/other'))
  note(await first)
  const second = events.next()
  later.abort()
  await attempt(() => second)
})

compare('async context', async ({ fs, at, note }) => {
  const storage = new AsyncLocalStorage()
  const seen = (name, register) => new Promise((resolve) => storage.run(name, () => register(() => resolve(storage.getStore()))))
  let watcher
  const all = [
    seen('callback', (done) => fs.readFile(at('f'), done)),
    seen('failure', (done) => fs.stat(at('missing'), done)),
    seen('promise', (done) => fs.promises.stat(at('f')).then(done)),
    seen('stream', (done) => fs.createReadStream(at('f')).on('data', done)),
    seen('watch', (done) => (watcher = fs.watch(at('d'), done))),
    seen('watchFile', (done) => fs.watchFile(at('missing'), { interval: 5 }, done)),
  ]
  storage.run('writer', () => fs.writeFileSync(at('d/g'), ''))
  note(await Promise.all(all))
  watcher.close()
  fs.unwatchFile(at('missing'))
})

test("deprecated forms get Node's warnings, once each", () => {
  const code = `const { fs } = await (await import('vfsmirror')).open(); fs.existsSync(); fs.existsSync(1); fs.createWriteStream('/f').end().open()`
  const { stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', code], { cwd: import.meta.dirname, encoding: 'utf8' })
  assert.deepEqual(stderr.match(/DEP\d+/g), ['DEP0187', 'DEP0135'])
})
