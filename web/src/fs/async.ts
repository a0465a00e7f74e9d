// The callback and promise forms of a synchronous call. The work is done at once, and only the
// answer comes later, so calls take effect in the order in which they are made.
import { badType } from '../errors.js'
import { inContext, nextTask } from '../platform.js'

export type Call = (...args: never[]) => unknown
export type Callback = (error: Error | null, ...results: unknown[]) => void

export function takeCallback(args: unknown[]): Callback {
  while (args.length > 0 && args.at(-1) === undefined) args.pop()
  const callback = args.pop()
  if (typeof callback !== 'function') throw badType('cb', 'of type function', callback)
  return inContext(callback as Callback)
}

/** With spread, the call returns a list of results. */
export function withCallback(call: Call, spread = false) {
  return (...args: unknown[]): void => {
    const callback = takeCallback(args)
    let answer: Parameters<Callback>
    try {
      const result = call(...(args as never[]))
      answer = spread ? [null, ...(result as unknown[])] : result === undefined ? [null] : [null, result]
    } catch (error) {
      if (error instanceof TypeError || error instanceof RangeError) throw error // as Node does for a bad argument
      answer = [error as Error]
    }
    nextTask(() => callback(...answer))
  }
}

const callsPerTask = 256
let calls = 0

/** Most answers come in a microtask. Now and then one waits for a task, so that a loop of awaits starves nothing. */
export function withPromise<A extends unknown[], R>(call: (...args: A) => R) {
  return async (...args: A): Promise<R> => {
    try {
      return call(...args)
    } finally {
      if (++calls % callsPerTask === 0) await new Promise<void>(nextTask)
    }
  }
}
