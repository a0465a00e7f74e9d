// What differs between Node and a browser.
import { taskQueue } from './ticks.js'

/** Node's own modules. They are not imported, so that neither a bundler nor its aliases see them. */
export const builtin: NodeJS.Process['getBuiltinModule'] | undefined = globalThis.process?.getBuiltinModule

/** Runs a function in a task of its own, in order and with no timer's delay. */
export const nextTask: (task: () => void) => void = builtin?.('node:timers').setImmediate ?? taskQueue()

type Contexts = { AsyncLocalStorage?: { bind<F>(callback: F): F } }
const contexts = (builtin?.('node:async_hooks') ?? globalThis) as Contexts

/** Ties a callback to the async context of this moment, where the host has such a thing. */
export const inContext = <F>(callback: F): F => contexts.AsyncLocalStorage?.bind(callback) ?? callback

const warned = new Set<string>()

/** Gives one of Node's deprecation warnings, the first time. */
export function deprecated(code: string, message: string): void {
  if (!warned.has(code)) globalThis.process?.emitWarning?.(message, 'DeprecationWarning', code)
  warned.add(code)
}

/** Lets Node exit while a timer is pending. */
export function unref<T>(timer: T): T {
  ;(timer as { unref?(): void }).unref?.()
  return timer
}

/** Keeps Node running while it is set, until it is released for good. */
export class KeepAlive {
  #timer?: ReturnType<typeof setInterval>
  #released = false
  wanted = false

  set(wanted: boolean): void {
    clearInterval(this.#timer)
    this.wanted = wanted
    if (wanted && builtin && !this.#released) this.#timer = setInterval(() => {}, 2 ** 30)
  }

  release(): void {
    this.#released = true
    clearInterval(this.#timer)
  }
}

const exitTasks = new Set<() => void>()
const runExitTasks = () => exitTasks.forEach((task) => task())

/** Under Node, runs a task as the process exits, unless the function that it returns was called. */
export function atExit(task: () => void): () => void {
  const process = builtin?.('node:process')
  if (exitTasks.size === 0) process?.on('exit', runExitTasks)
  exitTasks.add(task)
  return () => {
    exitTasks.delete(task)
    if (exitTasks.size === 0) process?.off('exit', runExitTasks)
  }
}
