import { exportTar, importTar, piecesOf, type Archive, type ExportOptions, type ImportOptions } from './archives.js'
import { badValue, boolean, checkKeys, integer, stringList } from './checks.js'
import { createChildProcess, type ChildProcesses } from './child-process.js'
import { checkCommands, serveCommands, type Command } from './commands.js'
import { Engine } from './engine.js'
import { errorOf, type Outcome } from './errors.js'
import { treeOf } from './fs/args.js'
import { chdir, cwd, umask } from './fs/cwd.js'
import { createFs, type FileSystem } from './fs/index.js'
import type { Address } from './http/wire.js'
import { concat, layersOf, type Image, type Seed } from './images.js'
import { internals } from './installed.js'
import { atExit, KeepAlive } from './platform.js'
import { checkSink, serveSink, subscribe, type SubscribeOptions, type Subscriber, type Subscription, type VfsMutationSink } from './records.js'
import { Snapshots } from './snapshots.js'
import { stackCheck } from './stack.js'
import { isEmpty, type Claim, type Location, type Place } from './storage/storage.js'
import { claimWhole, createWhole } from './storage/whole.js'
import { checkPlace } from './stores.js'
import { sync, type Synced, type SyncOptions } from './sync/sync.js'
import { compile, type WasmSource } from './wasm.js'

export type OpenOptions = Partial<Location> & {
  /** The durable subtrees; the rest is like tmpfs. Default: those that the store has, or "/". */
  roots?: string[]
  /** Layers, of which later ones win. Outside the roots they are seeded at every start; inside, once. */
  images?: Image[]
  /** One more layer, of single entries. Like the others, it reaches no sink or subscriber. */
  seed?: Seed
  /** Keeps a session that has no `name` or `file`. */
  sink?: VfsMutationSink
  /** Loads the larger engine, which `childProcess` needs. */
  shell?: boolean
  /** More commands for the shell. They replace any of the same name. */
  commands?: Record<string, Command>
  mustExist?: boolean
  readOnly?: boolean
  /** Reads all content at the start, and keeps it in memory. */
  preload?: boolean
  /** How much content to keep in memory that can be read again from the store. Default 16 MiB. */
  cacheBytes?: number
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
  importTar(archive: Archive, path?: string, options?: ImportOptions): Promise<void>
  /** A subtree as it is at one moment. */
  exportTar(path?: string, options?: ExportOptions): Promise<Uint8Array>
  /** The same, made as it is read. The store keeps the content of that moment until the stream ends or is cancelled. */
  exportTarStream(path?: string, options?: ExportOptions): ReadableStream<Uint8Array>
  /** Gives a function the records of each later commit, in order. */
  subscribe(subscriber: Subscriber, options?: SubscribeOptions): Subscription
  /**
   * Copies the roots as they are at one moment, or the snapshot `at`, to a new store with no snapshots.
   * It appears whole or not at all, and is durable when this resolves. The copying blocks the thread.
   * A missing snapshot is ENOENT, and a session with no store ENOTSUP.
   */
  fork(place: Place, options?: { at?: string }): Promise<void>
  /**
   * Sends what has changed since the last push or pull to a session of a `mirrorctl serve`. If that has
   * changed too, it rejects with ERR_CONFLICT, whose `paths` say where, and overwrites nothing.
   */
  push(to: Address, options?: SyncOptions): Promise<Synced>
  /** The same, the other way. */
  pull(from: Address, options?: SyncOptions): Promise<Synced>
  /** Flushes and lets go of the store. It always lets go, and rejects if changes were lost. */
  close(): Promise<void>
}

const defaultCacheBytes = 16 << 20

/** What the engine takes of the options. */
function argsOf(options: OpenOptions) {
  checkKeys(options, [
    'name', 'file', 'roots', 'images', 'seed', 'sink', 'shell', 'commands', 'mustExist', 'readOnly', 'preload', 'cacheBytes', 'maxBytes',
    'maxEntries', 'lockWait', 'wasm',
  ])
  const stored = 'name' in options || 'file' in options // a name that is undefined by mistake must not mean "keep nothing"
  const [mustExist, readOnly, preload, shell] = (['mustExist', 'readOnly', 'preload', 'shell'] as const).map((name) => boolean(name, options[name] ?? false))
  if (mustExist && !stored) throw badValue('mustExist', 'needs a name or a file', mustExist)
  if ('sink' in options) checkSink(options.sink)
  if (options.sink && stored) throw badValue('sink', 'cannot go with a name or a file; beside a store, use subscribe', options.sink)
  if (options.commands !== undefined) checkCommands(options.commands)
  if (options.commands && !shell) throw badValue('commands', 'needs { shell: true }', options.commands)
  return {
    stored, mustExist, readOnly, preload, shell,
    roots: stringList('roots', options.roots),
    cacheBytes: integer('cacheBytes', options.cacheBytes ?? defaultCacheBytes),
    maxBytes: integer('maxBytes', options.maxBytes ?? 0),
    maxEntries: integer('maxEntries', options.maxEntries ?? 0),
  }
}

const noStore: Claim = { files: [], release() {}, async discard() {} }

/** Opens the session with this `name` (in a Worker) or `file` (under Node). With neither, it lives in memory only. */
export async function open(options: OpenOptions = {}): Promise<Session> {
  const args = argsOf(options)
  const loading = Promise.all([compile(args.shell ? 'full' : 'core', options.wasm), layersOf(options.images, options.seed), stackCheck()])
  loading.catch(() => {}) // it goes on while the store is claimed, and its failure counts after that
  const access = { create: !args.mustExist && !args.readOnly, readOnly: args.readOnly }
  const claim = args.stored ? await claimWhole(options as Place, access) : noStore
  let isNew = false
  let engine: Engine | undefined
  try {
    isNew = access.create && isEmpty(claim.files)
    const [module, images] = await loading
    engine = await Engine.start(module, claim.files)
    const sink = options.sink && serveSink(engine, options.sink)
    const commands = options.commands && serveCommands(engine, options.commands)
    engine.flushWaits = sink !== undefined
    const session = sessionOver(engine, args.shell, engine.call('open', { ...args, images, sink, commands }))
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
  const flush = async () => void (engine.flushWaits ? await engine.request('flush') : engine.call('flush'))
  let closed: Promise<void> | undefined
  const session: Session = {
    ...found,
    fs: createFs(() => parts.tree),
    childProcess: createChildProcess(() => parts),
    snapshots: new Snapshots(engine),
    cwd: () => cwd(parts.tree),
    chdir: (directory) => chdir(parts.tree, directory),
    umask: (mask) => umask(parts.tree, mask),
    flush,
    subscribe: (subscriber, options) => subscribe(parts.tree, subscriber, options),
    push: (to, options = {}) => sync(session, 'push', to, options),
    pull: (from, options = {}) => sync(session, 'pull', from, options),
    exportTar: async (path, options) => concat(piecesOf(session.exportTarStream(path, options))),
    exportTarStream: (path = '/', options = {}) => exportTar(parts.tree, path, options),

    status() {
      const { last, ...status } = engine.call<Status & { last: Outcome }>('status')
      return { ...status, lastError: errorOf(last) }
    },

    async importTar(archive, path = '/', options = {}) {
      await importTar(parts.tree, archive, path, options)
      await flush()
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
