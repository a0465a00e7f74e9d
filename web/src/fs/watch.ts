// Node's shapes around the watchers of the engine, which decides what is reported.
import { Buffer } from 'buffer'
import { EventEmitter } from 'events'
import path from 'path-browserify'
import type { Engine } from '../engine.js'
import { badType, checkSignal, codeOf, systemError, type CodedError } from '../errors.js'
import { inContext, KeepAlive, nextTask } from '../platform.js'
import { decodeName, integer, nameOf, optionsOf, textOf, type Options, type Tree } from './args.js'
import { statsOf, type Fields } from './stats.js'

type Listener = (...args: unknown[]) => void

/** One subscription to the engine, which keeps Node running unless it is told not to. */
abstract class Watcher extends EventEmitter {
  readonly #alive = new KeepAlive()
  #engine?: Engine
  #listener = 0

  protected begin<T>({ engine, id }: Tree, method: string, target: unknown, options: Options, receive: (value: T) => void): void {
    const name = nameOf(target)
    const listener = engine.listen(receive, (reason) => {
      this.end()
      if (codeOf(reason) !== 'ERR_SESSION_CLOSED') this.emit('error', reason)
    })
    try {
      const { recursive, interval, throwIfNoEntry } = options
      engine.call(method, { tree: id, listener, path: Buffer.from(name), recursive: Boolean(recursive), interval, wait: throwIfNoEntry === false })
    } catch (error) {
      engine.forget(listener)
      const { errno } = error as CodedError
      throw errno ? Object.assign(systemError(-errno, 'watch', name), { filename: String(name) }) : error
    }
    this.#engine = engine
    this.#listener = listener
    this.#alive.set(options.persistent ?? true)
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

  ref() { return this.#alive.set(true), this }
  unref() { return this.#alive.set(false), this }
  hasRef() { return this.#alive.wanted }
}

export class FSWatcher extends Watcher {
  protected readonly lastEvent = 'close'

  constructor(tree: Tree, target: unknown, options: Options) {
    super()
    // After an overflow anything may have changed, which Node says with no name.
    this.begin(tree, 'watch', target, options, ([type, name]: [string, Uint8Array]) =>
      type === 'overflow' ? this.emit('change', 'rename', null) : this.emit('change', type, decodeName(name, options)),
    )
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
    const interval = integer('interval', options.interval ?? 5007, 0, 2 ** 32 - 1)
    this.begin(tree, 'watchFile', target, { ...options, interval }, (states: Fields[]) =>
      this.emit('change', ...states.map((fields) => statsOf(fields, options.bigint))),
    )
  }

  stop(): void { this.end() }
}

/** Node has one StatWatcher for each path. */
const statWatchers = new WeakMap<Tree, Map<string, StatWatcher>>()

export function watchCalls(tree: () => Tree) {
  function sharedAt(target: unknown): [Map<string, StatWatcher>, string] {
    const shared = statWatchers.get(tree()) ?? new Map()
    statWatchers.set(tree(), shared)
    return [shared, path.resolve('/', textOf(target))]
  }

  return {
    watch(target: unknown, options?: unknown, listener = options) {
      const watcher = new FSWatcher(tree(), target, optionsOf(options))
      return typeof listener === 'function' ? watcher.on('change', listener as Listener) : watcher
    },

    watchFile(target: unknown, options?: unknown, listener = options) {
      if (typeof listener !== 'function') throw badType('listener', 'of type function', listener)
      const [shared, name] = sharedAt(target)
      const watcher = shared.get(name) ?? new StatWatcher(tree(), name, optionsOf(options))
      shared.set(name, watcher)
      // An emitter removes a wrapper by its listener property.
      const bound = inContext(listener as Listener)
      return watcher.on('change', Object.assign((...args: unknown[]) => bound(...args), { listener }))
    },

    unwatchFile(target: unknown, listener?: Listener): void {
      const [shared, name] = sharedAt(target)
      const watcher = shared.get(name)
      if (listener) watcher?.off('change', listener)
      else watcher?.removeAllListeners('change')
      if (watcher?.listenerCount('change') !== 0) return
      watcher.stop()
      shared.delete(name)
    },
  }
}

const maxQueuedEvents = 65536

/** fs.promises.watch. It starts at the first read, and ends with its signal's error or its session. */
export async function* events(tree: () => Tree, target: unknown, given?: unknown) {
  const options = optionsOf(given)
  checkSignal(options.signal)
  const watcher = new FSWatcher(tree(), target, options)
  let queue: { eventType: string; filename: unknown }[] = []
  let failure: Error | undefined
  let closed = false
  let wake = () => {}
  watcher.on('change', (eventType, filename) => {
    if (queue.push({ eventType, filename }) > maxQueuedEvents) queue = [{ eventType: 'rename', filename: null }]
    wake()
  })
  watcher.on('error', (error) => (failure = error)).on('close', () => ((closed = true), wake()))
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
