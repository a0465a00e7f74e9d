// The callback and promise forms of a synchronous call. The work is done at once, and only the
// answer comes later, so calls take effect in the order in which they are made.
import { callable } from '../checks.js'
import { abortError, codeOf } from '../errors.js'
import { inContext, nextTask } from '../platform.js'
import type { Options } from './args.js'

export type Call = (...args: never[]) => unknown
export type Callback = (error: Error | null, ...results: unknown[]) => void

export function takeCallback(args: unknown[], name = 'cb'): Callback {
  while (args.length > 0 && args.at(-1) === undefined) args.pop()
  return inContext(callable<Callback>(name, args.pop()))
}

/** Node throws these at once, and passes any other error to the callback. */
const isBadArgument = (error: unknown) => (error instanceof TypeError || error instanceof RangeError) && codeOf(error) !== 'ERR_FS_FILE_TOO_LARGE'

/** A call whose signal aborts before it answers says so, although its work is done. */
const signalOf = (args: unknown[]) => (args.at(-1) as Options | undefined)?.signal

/** What the call in progress must wait for before it answers. It is undefined in a synchronous call. */
let awaited: Promise<unknown>[] | undefined

/** Makes the call in progress wait for more work, or returns false if it is one that cannot. */
export function answerAfter(start: () => Promise<unknown>): boolean {
  awaited?.push(start())
  return awaited !== undefined
}

function collecting<T>(waits: Promise<unknown>[], call: () => T): T {
  const outer = awaited
  awaited = waits
  try {
    return call()
  } finally {
    awaited = outer
  }
}

/** With spread, the call returns a list of results. */
export function withCallback(call: Call, spread = false) {
  return (...args: unknown[]): void => {
    const callback = takeCallback(args)
    let answer: Parameters<Callback>
    const waits: Promise<unknown>[] = []
    try {
      const result = collecting(waits, () => call(...(args as never[])))
      answer = spread ? [null, ...(result as unknown[])] : result === undefined ? [null] : [null, result]
    } catch (error) {
      if (isBadArgument(error)) throw error
      answer = [error as Error]
    }
    if (waits.length === 0) nextTask(() => callback(...answer))
    else Promise.all(waits).then(() => nextTask(() => callback(...answer)), (error) => nextTask(() => callback(error)))
  }
}

/** The callback form of a call that takes a signal. */
export function abortableCallback(call: Call) {
  const start = withCallback(call)
  return (...args: unknown[]): void => {
    const callback = takeCallback(args)
    const signal = signalOf(args)
    start(...args, (...answer: Parameters<Callback>) => (signal?.aborted ? callback(abortError(signal)) : callback(...answer)))
  }
}

const callsPerTask = 256
let calls = 0

/** Most answers come in a microtask. Now and then one waits for a task, so that a loop of awaits starves nothing. */
export function withPromise<A extends unknown[], R>(call: (...args: A) => R) {
  return async (...args: A): Promise<R> => {
    const waits: Promise<unknown>[] = []
    try {
      const result = collecting(waits, () => call(...args))
      if (waits.length > 0) await Promise.all(waits)
      return result
    } finally {
      calls++
      if (calls % callsPerTask === 0) await new Promise<void>(nextTask)
    }
  }
}

/** The promise form of a call that takes a signal. */
export function abortablePromise<A extends unknown[], R>(call: (...args: A) => R) {
  const start = withPromise(call)
  return (...args: A): Promise<R> => {
    const signal = signalOf(args)
    if (!signal) return start(...args)
    return start(...args).then(async (result) => {
      await new Promise<void>(nextTask)
      if (signal.aborted) throw abortError(signal)
      return result
    })
  }
}
