import { abortSignal, object } from '../../checks.js'
import { abortError, checkSignal } from '../../errors.js'
import timers from '../timers.js'

interface Options {
  signal?: AbortSignal
}

function wait<T>(start: (done: () => void) => { close(): void }, value: T, options: Options): Promise<T> {
  return new Promise((resolve, reject) => {
    const signal = abortSignal('options.signal', object('options', options).signal)
    checkSignal(signal)
    const timer = start(() => {
      signal?.removeEventListener('abort', abort)
      resolve(value)
    })
    function abort() {
      timer.close()
      reject(abortError(signal!))
    }
    signal?.addEventListener('abort', abort, { once: true })
  })
}

export const setTimeout = <T>(ms?: number, value?: T, options: Options = {}) => wait((done) => timers.setTimeout(done, ms), value, options)
export const setImmediate = <T>(value?: T, options: Options = {}) => wait(timers.setImmediate, value, options)

export async function* setInterval<T>(ms = 1, value?: T, options: Options = {}) {
  for (let due = performance.now() + ms; ; due += ms) yield await setTimeout(due - performance.now(), value, options)
}

export const scheduler = { wait: (ms: number, options?: Options) => setTimeout(ms, undefined, options), yield: () => setImmediate() }

export default { scheduler, setImmediate, setInterval, setTimeout }
