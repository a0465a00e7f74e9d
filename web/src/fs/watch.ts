// Node's shapes around the watchers of the engine, which decides what is reported.
import { Buffer } from 'buffer'
import { EventEmitter } from 'events'
import { Minimatch } from 'minimatch'
import { badType, badValue, boolean, callable, integer, maxUint32, object, oneOf } from '../checks.js'
import type { Engine, Name } from '../engine.js'
import { checkSignal, coded, codeOf, systemError, type CodedError } from '../errors.js'
import { inContext, KeepAlive, nextTask } from '../platform.js'
import { decodeName, nameOf, optionsOf, textOf, type Options, type Tree } from './args.js'
import { dialect } from './glob.js'
import { absolute, type Calls } from './paths.js'
import { statsOf, type Fields } from './stats.js'

type Listener = (...args: unknown[]) => void

/** One subscription to the engine, which keeps Node running unless it is told not to. */
abstract class Watcher extends EventEmitter {
  readonly #alive = new KeepAlive()
  #engine?: Engine
  #listener = 0

  protected begin<T>({ engine, id }: Tree, method: string, name: Name, args: object, receive: (value: T) => void): void {
    const listener = engine.listen(receive, (reason) => {
      this.end()
      if (codeOf(reason) !== 'ERR_SESSION_CLOSED') this.emit('error', reason)
    })
    try {
      engine.enter(id) // which fails if the tree has gone
      engine.call(method, { ...args, tree: id, listener, path: Buffer.from(name) })
    } catch (error) {
      engine.forget(listener)
      const { errno } = error as CodedError
      throw errno ? Object.assign(systemError(-errno, 'watch', name), { filename: String(name) }) : error
    }
    this.#engine = engine
    this.#listener = listener
  }

  protected abstract readonly lastEvent: string

  protected end(): void {
    if (!this.#engine) return
    this.#engine.forget(this.#listener)
    this.#engine.tell('unwatch', this.#listener)
    this.#engine = undefined
    this.#alive.release()
    nextTask(inContext(() => this.emit(this.lastEvent)))
  }

  ref() { return this.keepAlive(true) }
  unref() { return this.keepAlive(false) }
  hasRef() { return this.#alive.wanted }
  /** Node has it, and it does nothing there either. */
  start() {}

  protected keepAlive(wanted: boolean) {
    this.#alive.set(wanted)
    return this
  }
}

/** The `ignore` option: a pattern, a RegExp or a function, or a list of them. */
function matchersOf(ignore: unknown): ((name: string) => unknown)[] {
  return [ignore ?? []].flat().map((rule) => {
    if (typeof rule === 'function') return rule as (name: string) => unknown
    if (rule instanceof RegExp) return (name) => name.search(rule) >= 0
    if (typeof rule !== 'string') throw badType('options.ignore', 'of type string or function or an instance of RegExp', rule)
    if (rule === '') throw badValue('options.ignore', 'must be a non-empty string', rule)
    const pattern = new Minimatch(rule, { ...dialect, matchBase: true })
    return (name) => pattern.match(name)
  })
}

export class FSWatcher extends Watcher {
  protected readonly lastEvent = 'close'

  constructor(tree: Tree, target: unknown, options: Options) {
    super()
    const recursive = boolean('options.recursive', options.recursive ?? false)
    const persistent = boolean('options.persistent', options.persistent ?? true)
    const wait = !boolean('options.throwIfNoEntry', options.throwIfNoEntry ?? true)
    const ignored = matchersOf(options.ignore)
    this.begin(tree, 'watch', nameOf(target, 'filename'), { recursive, wait }, ([type, name]: [string, Uint8Array]) => {
      // After an overflow anything may have changed, which Node says with no name.
      if (type === 'overflow') this.emit('change', 'rename', null)
      else if (!ignored.some((matches) => matches(decodeName(name, {}) as string))) this.emit('change', type, decodeName(name, options))
    })
    this.keepAlive(persistent)
    const close = () => this.close()
    if (options.signal?.aborted) close()
    options.signal?.addEventListener('abort', close)
    this.once('close', () => options.signal?.removeEventListener('abort', close))
  }

  close(): void { this.end() }
}

export class StatWatcher extends Watcher {
  protected readonly lastEvent = 'stop'

  constructor(tree: Tree, target: string, options: Options) {
    super()
    const interval = integer('interval', options.interval ?? 5007, 0, maxUint32)
    this.begin(tree, 'watchFile', target, { interval }, (states: Fields[]) =>
      this.emit('change', ...states.map((fields) => statsOf(fields, options.bigint))),
    )
    this.keepAlive(Boolean(options.persistent ?? true))
  }

  stop(): void { this.end() }
}

/** Node has one StatWatcher for each path. */
const statWatchers = new WeakMap<Tree, Map<string, StatWatcher>>()

export function watchCalls(tree: () => Tree, fs: Calls) {
  function sharedAt(target: unknown): [Map<string, StatWatcher>, string] {
    const shared = statWatchers.get(tree()) ?? new Map()
    statWatchers.set(tree(), shared)
    return [shared, absolute(fs, textOf(target))]
  }

  return {
    watch(target: unknown, options?: unknown, listener = options) {
      if (listener && listener !== options) callable('listener', listener)
      const watcher = new FSWatcher(tree(), target, optionsOf(options))
      return typeof listener === 'function' ? watcher.on('change', listener as Listener) : watcher
    },

    watchFile(target: unknown, options?: unknown, listener = options) {
      const [shared, name] = sharedAt(target)
      callable('listener', listener)
      const watcher = shared.get(name) ?? new StatWatcher(tree(), name, optionsOf(options))
      shared.set(name, watcher)
      // An emitter removes a wrapper by its listener property.
      const bound = inContext(listener as Listener)
      return watcher.on('change', Object.assign((...args: unknown[]) => bound(...args), { listener }))
    },

    unwatchFile(target: unknown, listener?: Listener): void {
      const [shared, name] = sharedAt(target)
      const watcher = shared.get(name)
      if (typeof listener === 'function') watcher?.off('change', listener)
      else watcher?.removeAllListeners('change')
      if (watcher?.listenerCount('change') !== 0) return
      watcher.stop()
      shared.delete(name)
    },
  }
}

/** fs.promises.watch. It starts at the first read, and ends with its signal's error or its session. */
export async function* events(tree: () => Tree, target: unknown, given: unknown = {}) {
  nameOf(target)
  const options = optionsOf(object('options', given))
  const { maxQueue = 65536, overflow = 'ignore' } = options
  const room = integer('options.maxQueue', maxQueue)
  oneOf('options.overflow', overflow, ['ignore', 'error'])
  checkSignal(options.signal)
  const watcher = new FSWatcher(tree(), target, options)
  let queue: { eventType: string; filename: unknown }[] = []
  let failure: Error | undefined
  let closed = false
  let wake = () => {}
  watcher.on('change', (eventType, filename) => {
    if (queue.length < room) {
      queue.push({ eventType, filename })
    } else if (overflow === 'ignore') {
      queue = [{ eventType: 'rename', filename: null }]
    } else {
      queue = []
      failure = coded('ERR_FS_WATCH_QUEUE_OVERFLOW', `fs.watch() queued more than ${room} events`)
      watcher.close()
    }
    wake()
  })
  watcher.on('error', (error) => (failure = error))
  watcher.on('close', () => {
    closed = true
    wake()
  })
  try {
    for (; !closed; checkSignal(options.signal)) {
      if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve))
      for (const event of queue.splice(0)) {
        checkSignal(options.signal)
        yield event
      }
    }
    if (failure) throw failure
  } finally {
    watcher.close()
  }
}
