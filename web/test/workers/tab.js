// What the tests of connect run in a page.
import git from 'isomorphic-git'
import { connect, Dirent, download, Stats } from 'vfsmirror/connect'
import { until } from '../support/until.js'

let session, fs

/** With a trap, the tab's Worker is that of trap.js. */
export async function start(options, trap) {
  const worker = trap && (() => new Worker(`/trap.js?${trap}`, { type: 'module' }))
  session = await connect({ lockWait: 60_000, ...options, ...(worker && { worker }) })
  fs = session.fs
}

export const close = () => session.close()
export const call = (name, ...args) => fs[name](...args)
export const exec = (...args) => session.exec(...args)
export const snapshots = (name, ...args) => session.snapshots[name](...args)

const failure = (promise) => promise.then(() => 'no error', (error) => ({ ...error, name: error.name, isError: error instanceof Error }))
const text = (stream) => new Response(stream).text()

async function all(iterable) {
  const items = []
  for await (const item of iterable) items.push(item)
  return items
}

export async function values() {
  await fs.mkdir('/d/sub', { recursive: true })
  const bytes = new TextEncoder().encode('..text..')
  const writing = fs.writeFile(new URL('file:///d/f'), bytes.subarray(2, 6), { mode: 0o600 })
  bytes.fill(0) // the call has taken its copy
  await writing
  await fs.symlink('f', '/d/l')
  await fs.utimes('/d/f', 0, new Date(1500))
  await fs.appendFile('/d/parts', ['a', 'b'])
  await fs.writeFile('/d/parts', ['c'], { flag: fs.constants.O_WRONLY | fs.constants.O_APPEND })
  const [stats, big, entries] = await Promise.all([fs.stat('/d/l'), fs.lstat('/d/l', { bigint: true }), fs.readdir('/d', { withFileTypes: true })])
  return {
    stats: [stats instanceof Stats, stats.isFile(), stats.mode.toString(8), stats.mtime.getTime(), big.isSymbolicLink(), typeof big.mtimeNs],
    entries: entries.map((entry) => [entry instanceof Dirent, entry.name, entry.isDirectory(), entry.isSymbolicLink()].join()),
    texts: [(await fs.readFile('/d/f')).toString('hex'), await fs.readFile('/d/parts', 'utf8'), await text(fs.readStream('/d/f', { start: 1, end: 2 }))],
    globbed: await all(fs.glob('**/s*', { cwd: '/d' })),
    swaps: [await fs.compareAndWrite('/d/f', 'next', 'one'), await fs.compareAndWrite('/d/f', 'text', 'two'), await fs.readFile('/d/f', 'utf8')],
    missing: await failure(fs.rename('/none', '/d/x')),
    refusals: await Promise.all([
      fs.rm('/d', { recursive: 'false' }), fs.cp('/d', '/e', { filter() {} }), fs.readFile(3), fs.open('/d/f'), fs.readStream('/none').getReader().read(),
      fs.writeFile('/d/f', '', { signal: AbortSignal.abort() }), session.exec('true', { mode: 'readonly' }), session.exec('true', { workspace: '/d' }),
      fs.writeFile('/d/f', ['x'], { flag: 'r' }), session.push({ url: location.origin, token: '', merge: true }),
    ].map((promise) => failure(promise).then(({ code }) => code))),
  }
}

export async function commitWithGit() {
  const repo = { fs: { promises: fs }, dir: '/repo' }
  await git.init(repo)
  await fs.writeFile('/repo/f', 'text')
  await git.add({ ...repo, filepath: 'f' })
  await git.commit({ ...repo, message: 'first', author: { name: 'test', email: 'test@example.invalid' } })
  return (await git.log(repo)).map(({ commit }) => commit.message)
}

/** Sends a file through a stream, an archive and a command. */
export async function streamAround(size) {
  const data = new Uint8Array(size).map((_, i) => i % 251)
  const digest = async (bytes) => [...new Uint8Array(await crypto.subtle.digest('SHA-256', bytes))].map((byte) => byte.toString(16).padStart(2, '0')).join('')
  await fs.mkdir('/from')
  await new Blob([data]).stream().pipeTo(fs.writeStream('/from/f'))
  const progress = []
  await session.importTar(session.exportTarStream('/from'), '/to', { onProgress: ({ bytes }) => progress.push(bytes) })
  const read = await new Response(fs.readStream('/to/f')).arrayBuffer()
  const { stdout } = await session.exec(['sha256sum'], { input: fs.readStream('/to/f') })
  const cut = new ReadableStream({ pull: (controller) => controller.error(new Error('the network is gone')) })
  const failed = await session.importTar(cut, '/never').catch(({ message }) => message)
  return [new Set([await digest(data), await digest(read), stdout.slice(0, 64)]).size, progress.at(-1), failed, await fs.readdir('/')]
}

/** Stops a flood of output from a job that has outlived its script. */
export async function stopFlood() {
  const controller = new AbortController()
  const error = await failure(session.exec('{ sleep 0.02; while :; do echo y; touch /after; done; } &', { signal: controller.signal, onOutput: () => controller.abort() }))
  return [error.name, (await session.exec('rm -f /after; sleep 0.05; ls /after')).status]
}

const seen = []

export async function watch(path) {
  void (async () => {
    for await (const { eventType, filename } of fs.watch(path, { recursive: true })) seen.push(`${eventType} ${filename}`)
  })().catch((error) => seen.push(error.code))
  await fs.stat('/')
}

export const sees = (event, times = 1) => until(() => seen.filter((one) => one === event).length >= times)

let work

/** Appends numbers and makes directories, several at a time, until it is told to stop. Neither may be done twice. */
export function startWriting(path) {
  let [count, going] = [0, true]
  async function write() {
    while (going) {
      count++
      await Promise.all([fs.appendFile(path, `${count}\n`), fs.mkdir(`${path}-${count}`)])
    }
  }
  const done = Promise.all([write(), write(), write()])
  work = {
    count: () => count,
    done,
    async stop() {
      going = false
      await done
      return count
    },
  }
}

export async function writesMore() {
  const before = work.count()
  await Promise.race([work.done, until(() => work.count() > before + 30)])
}

export const stopWriting = () => work.stop()

const later = []

/** Starts calls whose outcomes the test takes later. */
export function begin(...calls) {
  later.push(...calls.map(([name, ...args]) => (session[name] ?? fs[name])(...args).then((value) => value ?? 'done', ({ code }) => code)))
}

export const outcomes = () => Promise.all(later)

export const trapped = () => until(() => heard.has('trapped'))
export const flushed = () => until(() => heard.has('flushed'))

const heard = new Set()
new BroadcastChannel('trap').onmessage = ({ data }) => heard.add(data)

export function hide() {
  Object.defineProperty(document, 'hidden', { value: true })
  document.dispatchEvent(new Event('visibilitychange'))
}

export async function filesOf(name) {
  return Promise.all((await download({ name })).map(async (file) => [file.name, [...new Uint8Array(await file.arrayBuffer())]]))
}
