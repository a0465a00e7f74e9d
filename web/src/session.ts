import { Buffer } from 'buffer'
import { badType, badValue, boolean, checkKeys, integer, stringList } from './checks.js'
import { createChildProcess, type ChildProcesses } from './child-process.js'
import { Engine } from './engine.js'
import { coded, errorOf, type Outcome } from './errors.js'
import { textOf, treeOf } from './fs/args.js'
import { chdir, cwd, fromCwd, umask } from './fs/cwd.js'
import { createFs, type FileSystem } from './fs/index.js'
import { internals } from './installed.js'
import { atExit, KeepAlive } from './platform.js'
import { Snapshots } from './snapshots.js'
import { isEmpty, type Claim, type Location, type Place } from './storage/storage.js'
import { claimWhole, createWhole } from './storage/whole.js'
import { checkPlace } from './stores.js'
import { compile, type WasmSource } from './wasm.js'

/** A tar archive, plain or gzip. */
export type Archive = Uint8Array | ArrayBuffer | Blob | Response

export type OpenOptions = Partial<Location> & {
  /** The durable subtrees; the rest is like tmpfs. Default: those that the store has, or "/". */
  roots?: string[]
  /** Layers, of which later ones win. Outside the roots they are seeded at every start; inside, once. */
  images?: Archive[]
  /** Loads the larger engine, which `childProcess` needs. */
  shell?: boolean
  mustExist?: boolean
  readOnly?: boolean
  /** Reads all content at the start, and keeps it in memory. */
  preload?: boolean
  /** Caps the content with ENOSPC. Default 1 GiB. */
  maxBytes?: number
  /** Caps the number of names with ENOSPC. Default 5 million. */
  maxEntries?: number
  /** How many milliseconds to wait for a store that is in use. Default 3,000 in OPFS and 1,000 for a file. */
  lockWait?: number
  /** core.wasm or, with `shell`, full.wasm, if it is not beside this module. */
  wasm?: WasmSource
}

export interface Status {
  /** About how much is not yet durable. */
  pendingBytes: number
  /** The age of the oldest change that is not yet durable. */
  lagMs: number
  storeBytes: number
  /** Why the last write to the store failed, until one succeeds. */
  lastError?: NodeJS.ErrnoException
}

export interface Session extends AsyncDisposable {
  readonly fs: FileSystem
  /** node:child_process over the sandbox. It needs the `shell` option. */
  readonly childProcess: ChildProcesses
  readonly snapshots: Snapshots
  /** Whether the store is new, rather than resumed. */
  readonly created: boolean
  readonly roots: string[]
  /** What opening the store had to recover from; empty after a clean close. */
  readonly recovery: string
  /** Where relative paths start, and processes. It follows the directory when that moves. */
  cwd(): string
  chdir(directory: string): void
  /** Returns the mask of new files' modes, after which it sets it, if one is given. It starts as 0o022. */
  umask(mask?: number | string): number
  /** Resolves once every change made before the call is durable. */
  flush(): Promise<void>
  status(): Status
  /** Lays an archive over a directory, all of it or none, and resolves once that is durable. */
  importTar(archive: Archive, path?: string): Promise<void>
  /** A subtree as it is at one moment. */
  exportTar(path?: string): Promise<Uint8Array>
  /**
   * Copies the roots as they are at one moment, or the snapshot `at`, to a new store with no snapshots.
   * It appears whole or not at all, and is durable when this resolves.
   */
  fork(place: Place, options?: { at?: string }): Promise<void>
  /** Flushes and lets go of the store. It always lets go, and rejects if changes were lost. */
  close(): Promise<void>
}

async function bytesOf(archive: Archive): Promise<Uint8Array> {
  if (archive instanceof Uint8Array) return archive
  if (archive instanceof ArrayBuffer) return new Uint8Array(archive)
  if (typeof archive?.arrayBuffer !== 'function') throw badType('archive', 'a Uint8Array, ArrayBuffer, Blob or Response', archive)
  if ('ok' in archive && !archive.ok) throw coded('ERR_SESSION', `cannot fetch ${archive.url}: status ${archive.status}`)
  return new Uint8Array(await archive.arrayBuffer())
}

/** What the engine takes of the options. */
function argsOf(options: OpenOptions) {
  checkKeys(options, ['name', 'file', 'roots', 'images', 'shell', 'mustExist', 'readOnly', 'preload', 'maxBytes', 'maxEntries', 'lockWait', 'wasm'])
  if (!Array.isArray(options.images ?? [])) throw badType('images', 'an array', options.images)
  const [mustExist, readOnly, preload, shell] = (['mustExist', 'readOnly', 'preload', 'shell'] as const).map((name) => boolean(name, options[name] ?? false))
  return {
    stored: 'name' in options || 'file' in options, // a name that is undefined by mistake must not mean "keep nothing"
    mustExist, readOnly, preload, shell,
    roots: stringList('roots', options.roots),
    maxBytes: integer('maxBytes', options.maxBytes ?? 0),
    maxEntries: integer('maxEntries', options.maxEntries ?? 0),
  }
}

const noStore: Claim = { files: [], release() {}, async discard() {} }

/** Opens the session with this `name` (in a Worker) or `file` (under Node). With neither, it lives in memory only. */
export async function open(options: OpenOptions = {}): Promise<Session> {
  const args = argsOf(options)
  const loading = Promise.all([compile(args.shell ? 'full' : 'core', options.wasm), Promise.all((options.images ?? []).map(bytesOf))])
  loading.catch(() => {}) // it goes on while the store is claimed, and its failure counts after that
  const access = { create: !args.mustExist && !args.readOnly, readOnly: args.readOnly }
  const claim = args.stored ? await claimWhole(options as Place, access) : noStore
  let isNew = false
  let engine: Engine | undefined
  try {
    isNew = access.create && isEmpty(claim.files)
    const [module, images] = await loading
    engine = await Engine.start(module, claim.files)
    const session = sessionOver(engine, args.shell, engine.call('open', { ...args, images }))
    engine.onEnd(claim.release)
    if (args.stored) flushAtExit(engine)
    return session
  } catch (error) {
    engine?.end()
    await (isNew ? claim.discard() : claim.release())
    throw error
  }
}

/** What node:fs has written survives process.exit and an uncaught exception. */
function flushAtExit(engine: Engine): void {
  engine.onEnd(atExit(() => {
    try {
      engine.call('flush')
    } catch (error) {
      console.error(`vfsmirror: changes since the last flush are lost: ${error}`)
      process.exitCode ||= 1
    }
  }))
}

async function close(engine: Engine): Promise<void> {
  const alive = new KeepAlive()
  alive.set(true)
  try {
    await engine.request('close')
  } finally {
    engine.end()
    alive.release()
  }
}

function sessionOver(engine: Engine, shell: boolean, found: Pick<Session, 'created' | 'roots' | 'recovery'>): Session {
  const parts = { tree: treeOf(engine, 0), shell }
  let closed: Promise<void> | undefined
  const session: Session = {
    ...found,
    fs: createFs(() => parts.tree),
    childProcess: createChildProcess(() => parts),
    snapshots: new Snapshots(engine),
    cwd: () => cwd(parts.tree),
    chdir: (directory) => chdir(parts.tree, directory),
    umask: (mask) => umask(parts.tree, mask),
    flush: async () => void engine.call('flush'),

    status() {
      const { last, ...status } = engine.call<Status & { last: Outcome }>('status')
      return { ...status, lastError: errorOf(last) }
    },

    async importTar(archive, path = '/') {
      const dir = fromCwd(parts.tree, textOf(path))
      engine.call('import', { tar: await bytesOf(archive), path: dir })
      engine.call('flush')
    },

    async exportTar(path = '/') {
      const chunks: Uint8Array[] = []
      engine.call('export', { path: fromCwd(parts.tree, textOf(path)), chunks })
      return Buffer.concat(chunks)
    },

    async fork(place, options = {}) {
      checkPlace(place)
      checkKeys(options, ['at'])
      const { at } = options
      if (at !== undefined && (typeof at !== 'string' || at === '')) throw badValue('at', 'must be the name of a snapshot', at)
      await createWhole(place, 'fork', (fresh) => engine.callWith(fresh, 'fork', at ?? ''))
    },

    close() {
      closed ??= close(engine)
      return closed
    },

    [Symbol.asyncDispose]: () => session.close(),
  }
  internals.set(session, parts)
  return session
}
