import { Alarms } from './alarms.js'
import { coded, codeOf, EIO, ENOSPC, errorOf, systemError, type Outcome } from './errors.js'
import { loadGo } from './go.js'
import { inContext, nextTask, unref } from './platform.js'
import { stackCheck } from './stack.js'
import type { StoreFile } from './storage/storage.js'

type Export = (...args: number[]) => number

/** The exports of ../engine. */
export type Exports = Record<
  | 'numbers' | 'scratch' | 'detail' | 'use' | 'stat' | 'lstat' | 'statfs' | 'readFile' | 'writeFile' | 'appendFile' | 'readdir'
  | 'readlink' | 'realpath' | 'mkdir' | 'mkdirAll' | 'unlink' | 'rmdir' | 'removeAll' | 'rename' | 'link' | 'symlink' | 'copyFile'
  | 'chdir' | 'chmod' | 'utimes' | 'lutimes' | 'open' | 'close' | 'read' | 'write' | 'fstat' | 'ftruncate' | 'fchmod' | 'futimes' | 'fsync',
  Export
>

/** A path as the engine takes it. */
export type Name = string | Uint8Array

interface Listener {
  receive(value: never): void
  ended(reason: Error): void
}

const scratchSize = 256 << 10
const largestBurst = 8 << 20 // what may be written before it is stored at once, since memory that has grown stays
const inHost = -1 // in place of the length of data that is too large for scratch
const longestName = 4096 // one more than the engine takes, so a name that is cut here is still too long
// 64 MiB, which cost nothing until they are touched. Go would grow 512 KiB at a time, and each step can set off the host's collector.
const firstPages = 1024
const encoder = new TextEncoder()
export const utf8 = new TextDecoder('utf-8', { ignoreBOM: true })

/** One instance of the Go engine, and the only code that touches its memory. */
export class Engine {
  #exports!: Exports
  #memory!: WebAssembly.Memory
  #checkStack!: () => void
  #heap = new Uint8Array()
  #numbers = new Float64Array()
  #scratch = 0
  #tree = 0
  #ended?: Error
  #fault?: unknown
  #inGo = false
  #waking = false
  #lastListener = 0
  #written = 0
  /** Whether a flush must wait for JavaScript, as with a sink of the caller's own. */
  flushWaits = false
  /** While it is set, nothing is written behind, so that a series of changes is stored as one. */
  flushFollows = false
  readonly #files: StoreFile[] = []
  readonly #listeners = new Map<number, Listener>()
  readonly #timers = new Set<ReturnType<typeof setTimeout>>()
  readonly #alarms: Alarms = new Alarms((id) => {
    if (this.flushFollows) return this.#alarms.set(id, 10)
    this.#written = 0
    if (!this.#hasEnded()) this.#invoke('fire', id)
  })
  readonly #endTasks: (() => void)[] = []

  /** What Go sees. It adds call and start. */
  readonly #host = {
    failure: '',
    data: undefined as Uint8Array | undefined,
    emit: (listener: number, value: never) => nextTask(() => this.#listeners.get(listener)?.receive(value)),
    yield: () => nextTask(() => this.tell('resume')),
    call: undefined as unknown as (method: string, args: unknown) => Outcome,
    start: undefined as unknown as (method: string, args: unknown, listener: number) => void,
  }

  private constructor() {}

  /** Starts an instance over the files of its stores. */
  static async start(module: WebAssembly.Module, files: StoreFile[]): Promise<Engine> {
    const engine = new Engine()
    engine.#checkStack = await stackCheck()
    engine.#files.push(...files)
    let printed = ''
    // What Go prints is a panic's text if it then exits, and an error for the console if not.
    function writeSync(_fd: number, data: Uint8Array) {
      if (printed === '') queueMicrotask(log)
      printed += utf8.decode(data)
    }
    function log() {
      if (!engine.#fault) console.error(printed.trimEnd())
      printed = ''
    }
    const constants = new Proxy({}, { get: () => -1 }) // package syscall reads them at the start, and never uses them
    const fs = { constants, writeSync }
    const globals = { host: engine.#host, fs, Object, Array, Date, Uint8Array, crypto, performance, TextEncoder, TextDecoder }
    const go = loadGo(globals, fs, (run, ms) => unref(engine.#after(ms, run)), (timer) => {
      clearTimeout(timer)
      engine.#timers.delete(timer)
    })
    // With one thread, marking bit by bit gains nothing, and slows every store of a pointer while it lasts.
    // ../engine/collector.go says when to collect, which it learns as soon as the sweep is done.
    go.env = { GODEBUG: 'gcstoptheworld=2', GOGC: 'off' }
    go.exit = () => {
      engine.#fault = printed.slice(0, 4096) || 'the engine exited'
      throw engine.#fault
    }
    const instance = await WebAssembly.instantiate(module, { ...go.importObject, host: engine.#imports() })
    const { mem, ...calls } = instance.exports
    engine.#exports = Object.fromEntries(Object.entries(calls).map(([name, call]) => [name, engine.#watched(call as Export)])) as Exports
    engine.#memory = mem as WebAssembly.Memory
    engine.#memory.grow(firstPages)
    go.run(instance).catch(() => {}) // only a panic ends it, and the next call throws that
    engine.#scratch = engine.#exports.scratch()
    return engine
  }

  #imports() {
    const files = this.#files
    const guarded = (call: Export): Export => (...args) => {
      try {
        return call(...args)
      } catch (error) {
        this.#host.failure = String(error)
        const full = (error as Error).name === 'QuotaExceededError' || ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '')
        return full ? -ENOSPC : -EIO
      }
    }
    const view = (address: number, size: number) => new Uint8Array(this.#memory.buffer, address >>> 0, size)
    return {
      read: guarded((file, address, size, at) => files[file].read(view(address, size), { at })),
      // Chromium can report a full quota as a huge count.
      write: guarded((file, address, size, at) => {
        const written = files[file].write(view(address, size), { at })
        return written > size ? 0 : written
      }),
      size: guarded((file) => files[file].getSize()),
      truncate: guarded((file, size) => (files[file].truncate(size), 0)),
      flush: guarded((file) => (files[file].flush(), 0)),
      after: (id: number, ms: number) => this.#alarms.set(id, ms),
    }
  }

  #after(ms: number, run: () => void) {
    const timer = setTimeout(() => {
      this.#timers.delete(timer)
      if (!this.#hasEnded()) this.#watched(run)()
    }, Math.max(ms, 0))
    this.#timers.add(timer)
    return timer
  }

  /** Every way into Go. An exception that passes through it leaves it unable to go on. */
  #watched<A, B, C, T>(call: (a: A, b: B, c: C) => T) {
    return (a?: A, b?: B, c?: C): T => {
      try {
        // A browser that ends a Worker may stop one script with no exception, and still run the next.
        if (this.#inGo) throw new Error('an earlier call was cut short')
        this.#inGo = true
        const result = call(a as A, b as B, c as C)
        this.#inGo = false
        return result
      } catch (error) {
        this.#fault ??= error // noted first, as there may be no stack left to end the session
        throw this.#hasEnded()
      }
    }
  }

  #hasEnded(): Error | undefined {
    if (this.#fault) this.end(coded('ERR_ENGINE_PANIC', `the session has ended, and what was not flushed is lost: ${this.#fault}`))
    return this.#ended
  }

  /** Lets go of everything, and later calls throw reason. If the stack runs out half way, the next call goes on. */
  end(reason: Error = coded('ERR_SESSION_CLOSED', 'the session is closed')): void {
    this.#ended ??= reason
    const first = this.#ended
    for (; this.#endTasks.length > 0; this.#endTasks.shift()) this.#endTasks[0]()
    for (const [number, listener] of this.#listeners) {
      nextTask(() => listener.ended(first))
      this.#listeners.delete(number)
    }
    this.#timers.forEach(clearTimeout)
    this.#timers.clear()
    this.#alarms.clear()
    // Whoever keeps the session must not keep its memory.
    this.#exports = this.#memory = this.#host.call = this.#host.start = undefined as never
    this.#heap = new Uint8Array()
    this.#numbers = new Float64Array()
  }

  /** Runs a task once the instance is done with its files. */
  onEnd(task: () => void): void {
    this.#endTasks.push(task)
  }

  /** Precedes every call that a user makes. */
  #admit(): void {
    if (this.#hasEnded()) throw this.#ended
    this.#checkStack()
    if (this.#written < largestBurst) return this.#alarms.ringOverdue()
    this.#written = 0
    this.#alarms.ringEarly()
  }

  /** Calls a method that does not wait. */
  call<T = void>(method: string, args?: unknown): T {
    this.#admit()
    return this.#invoke(method, args)
  }

  #invoke<T>(method: string, args?: unknown): T {
    const outcome = this.#watched(this.#host.call)(method, args)
    const error = errorOf(outcome)
    if (error) throw error
    return outcome.value as T
  }

  /** Calls a method with more files, which are numbered after the instance's own. */
  callWith(files: StoreFile[], method: string, args?: unknown): void {
    this.#admit()
    this.#alarms.ringEarly() // a copy may keep the thread for long
    const own = this.#files.length
    this.#files.push(...files)
    try {
      this.call(method, args)
    } finally {
      this.#files.length = own
    }
  }

  /** Calls a method that does not matter once the session has ended. */
  tell(method: string, args?: unknown): void {
    if (!this.#hasEnded()) this.call(method, args)
  }

  /** Calls a method that waits. */
  request<T = void>(method: string, args?: unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#admit()
      const listener = this.listen((outcome: Outcome<T>) => {
        this.forget(listener)
        const error = errorOf(outcome)
        if (error) reject(error)
        else resolve(outcome.value)
      }, reject)
      this.#watched(this.#host.start)(method, args, listener)
    })
  }

  /** Returns the number that Go emits to. */
  listen<T>(receive: (value: T) => void, ended: (reason: Error) => void): number {
    if (this.#hasEnded()) throw this.#ended
    this.#lastListener++
    this.#listeners.set(this.#lastListener, { receive: inContext(receive), ended: inContext(ended) })
    return this.#lastListener
  }

  /** Returns the number of a listener whose results, or failures, answer Go's questions. */
  serve<T>(answer: (question: T) => unknown): number {
    return this.listen(([ticket, question]: [number, T]) => {
      const reply = (failed: boolean) => (value: unknown) => this.tell('answer', { ticket, failed, value })
      new Promise((resolve) => resolve(answer(question))).then(reply(false), reply(true))
    }, () => {})
  }

  forget(listener: number): void {
    this.#listeners.delete(listener)
  }

  /** Returns the exports, aimed at one of the session's trees. */
  enter(tree: number): Exports {
    this.#admit()
    // The session's own tree is always there. Any other may have gone since the last call.
    const found = (tree === 0 && this.#tree === 0) || this.#exports.use(tree)
    this.#tree = tree
    if (!found) throw coded('ERR_SESSION_CLOSED', 'the snapshot is closed, or the process has ended')
    if (this.#listeners.size > 0 && !this.#waking) {
      this.#waking = true
      nextTask(() => {
        this.#waking = false
        this.tell('run') // the goroutines that deliver to watchers
      })
    }
    return this.#exports
  }

  get #bytes(): Uint8Array {
    if (this.#heap.length === 0) { // memory has grown
      this.#heap = new Uint8Array(this.#memory.buffer)
      this.#numbers = new Float64Array(this.#memory.buffer, this.#exports.numbers())
    }
    return this.#heap
  }

  /** The metadata that the last export left. */
  get numbers(): Float64Array {
    void this.#bytes
    return this.#numbers
  }

  /** Puts a path in scratch, after skip bytes, and returns its length. */
  name(name: Name, skip = 0): number {
    const heap = this.#bytes
    const start = this.#scratch + skip
    const length = Math.min(name.length, longestName)
    if (typeof name === 'string') {
      for (let i = 0; i < length; i++) {
        const unit = name.charCodeAt(i)
        if (unit >= 0x80) return this.name(encoder.encode(name), skip)
        heap[start + i] = unit
      }
      return length
    }
    heap.set(name.subarray(0, length), start)
    return length
  }

  /** Calls use with a path and then data in scratch. Go fetches data that does not fit. */
  withData(name: Name, data: string | Uint8Array, use: (nameLength: number, dataLength: number) => number): number {
    this.#written += data.length
    const skip = this.name(name)
    const [start, room] = [this.#scratch + skip, scratchSize - skip]
    if (typeof data === 'string') {
      if (3 * data.length <= room) return use(skip, encoder.encodeInto(data, this.#bytes.subarray(start, start + room)).written)
      data = encoder.encode(data)
    }
    if (data.length <= room) {
      this.#bytes.set(data, start)
      return use(skip, data.length)
    }
    this.#host.data = data
    try {
      return use(skip, inHost)
    } finally {
      this.#host.data = undefined
    }
  }

  /** The bytes that the last export gave. They last until the next one. */
  output(length: number): Uint8Array {
    const start = this.numbers[0]
    return this.#bytes.subarray(start, start + length)
  }

  /** Returns the result of an export, or throws it as Node would. */
  check(result: number, syscall: string, path?: unknown, dest?: unknown): number {
    if (result >= 0) return result
    const error = systemError(-result, syscall, path, dest)
    if (result === -EIO || result === -ENOSPC) error.message += ` (${utf8.decode(this.output(this.#exports.detail()))})`
    throw error
  }
}
