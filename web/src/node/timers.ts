import { callable } from '../checks.js'
import { nextTask } from '../platform.js'

type Task = (...args: unknown[]) => void

/** A browser's life does not depend on its timers, so ref and unref only keep their state. */
abstract class Handle {
  #referenced = true

  ref() { return this.#set(true) }
  unref() { return this.#set(false) }
  hasRef() { return this.#referenced }
  [Symbol.dispose]() { this.close() }
  abstract close(): this

  #set(referenced: boolean) {
    this.#referenced = referenced
    return this
  }
}

/** It shares one queue with the answers of node:fs and with ticks, so that they keep Node's order. */
class Immediate extends Handle {
  #cleared = false

  constructor(task: () => void) {
    super()
    nextTask(() => this.#cleared || task())
  }

  close() {
    this.#cleared = true
    return this
  }
}

/** It converts to the host's number, which the global clearTimeout takes. */
class Timeout extends Handle {
  readonly #start: () => unknown
  #timer: unknown

  constructor(start: () => unknown) {
    super()
    this.#start = start
    this.#timer = start()
  }

  refresh() {
    this.close()
    this.#timer = this.#start()
    return this
  }

  close() {
    globalThis.clearTimeout(this.#timer as number)
    return this
  }

  [Symbol.toPrimitive]() { return Number(this.#timer) }
}

function bound(task: Task, args: unknown[]): () => void {
  callable('callback', task)
  return () => task(...args)
}

function timeoutWith(start: 'setTimeout' | 'setInterval') {
  return (task: Task, ms?: number, ...args: unknown[]) => {
    const run = bound(task, args)
    return new Timeout(() => globalThis[start](run, ms))
  }
}

export const setImmediate = (task: Task, ...args: unknown[]) => new Immediate(bound(task, args))
export const setTimeout = timeoutWith('setTimeout')
export const setInterval = timeoutWith('setInterval')
export const clearImmediate = (immediate?: Immediate) => void immediate?.close()
export const clearTimeout = (timer?: Timeout | number) => globalThis.clearTimeout(Number(timer))
export const clearInterval = clearTimeout

export default { setImmediate, setTimeout, setInterval, clearImmediate, clearTimeout, clearInterval }
