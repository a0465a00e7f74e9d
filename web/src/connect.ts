// For pages. It loads no engine: that runs in a Worker, and only in one tab at a time.
import { badValue, boolean, callable, checkKeys, string } from './checks.js'
import { coded } from './errors.js'
import type { Address } from './http/wire.js'
import { connectionOver, type Connection } from './remote/connection.js'
import type { OpenOptions, Session } from './session.js'
import type { Synced, SyncOptions } from './sync/sync.js'
import { standAsOwner } from './tabs/candidate.js'
import { Link } from './tabs/link.js'
import { names } from './tabs/protocol.js'

export { Dirent, Stats } from './fs/stats.js'
export type { Connection, RemoteRecord } from './remote/connection.js'
export type { ExecOptions, ExecResult } from './remote/exec.js'
export type { RemoteFileSystem } from './remote/fs.js'
export { download } from './storage/download.js'

export interface ConnectOptions extends Pick<OpenOptions, 'shell' | 'roots' | 'cacheBytes' | 'maxBytes' | 'maxEntries' | 'lockWait'> {
  name: string
  /** The URL of core.wasm or, with `shell`, full.wasm, if it is not beside the Worker's script. */
  wasm?: string | URL
  /** Starts a Worker of your own, which calls `serve`. It is called when this tab becomes the owner. */
  worker?(): Worker
}

/** The last owner's Worker may outlive its tab by seconds. */
const defaultLockWait = 15_000

// Many bundlers recognise this form, and bundle the Worker.
const usualWorker = () => new Worker(new URL('./vfsmirror-worker.js', import.meta.url), { type: 'module' })

/** Opens the session with this name, or joins the tab that has it open. */
export async function connect(given: ConnectOptions): Promise<Connection & Pick<Session, 'push' | 'pull'>> {
  checkKeys(given, ['name', 'shell', 'roots', 'cacheBytes', 'maxBytes', 'maxEntries', 'lockWait', 'wasm', 'worker'])
  const { worker = usualWorker, lockWait = defaultLockWait, wasm, shell = false, ...rest } = given
  if (string('name', given.name) === '') throw badValue('name', 'must not be empty', given.name)
  callable('worker', worker)
  if (!globalThis.navigator?.locks || !globalThis.Worker) throw coded('ERR_NO_OPFS', 'connect needs a page on HTTPS or localhost; under Node, use open')
  const options = { ...rest, shell: boolean('shell', shell), lockWait, wasm: wasm && String(new URL(wasm, location.href)) }

  const link = new Link(given.name)
  const life = new AbortController()
  await holdLock(names.tabLock(link.tab), life.signal)
  const standing = standAsOwner(options, worker, life.signal)
  standing.catch((error) => {
    link.fail(error)
    life.abort()
  })
  let closing: Promise<void> | undefined
  async function close() {
    await link.close()
    if (life.signal.aborted) return // it failed, and its calls have said why
    life.abort()
    await standing
  }

  await link.call('join', options).catch(async (error) => {
    await close().catch(() => {}) // the first error says more
    throw error
  })
  flushWhenHidden(link, life.signal)
  const connection = connectionOver({
    call: (name, ...args) => link.call(name, ...args),
    stream: (name, args, how) => link.stream(name, args, how),
    close() {
      closing ??= close()
      return closing
    },
  })
  return { ...connection, push: sync.bind(null, link, 'push'), pull: sync.bind(null, link, 'pull') }
}

async function sync(link: Link, direction: 'push' | 'pull', address: Address, options?: SyncOptions): Promise<Synced> {
  checkKeys(address, ['url', 'token'], 'address')
  const { url, token } = address
  const portable = { url: String(url), token: typeof token === 'function' ? await token() : token } // a Worker takes no URL or function
  let result: Synced | undefined
  for await (const message of link.stream<Synced>(direction, [portable, options])) result = message
  return result!
}

/** Resolves once it has the lock, which it keeps until the signal aborts or the page goes. */
function holdLock(name: string, signal: AbortSignal): Promise<void> {
  return new Promise((held, failed) => {
    navigator.locks.request(name, () => {
      held()
      return new Promise((release) => signal.addEventListener('abort', release))
    }).catch(failed)
  })
}

/** A hidden page may be ended with no further notice, and processes write behind. */
function flushWhenHidden(link: Link, signal: AbortSignal): void {
  const { document } = globalThis as { document?: EventTarget & { hidden: boolean } }
  const flush = () => void link.call('flush').catch(() => {}) // status() has the error
  document?.addEventListener('visibilitychange', () => document.hidden && flush(), { signal })
}
