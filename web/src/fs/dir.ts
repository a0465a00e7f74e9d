import { callable } from '../checks.js'
import { coded } from '../errors.js'
import { withCallback, withPromise, type Callback } from './async.js'
import type { Dirent } from './stats.js'

/** A directory's entries as they were when it was opened. */
export class Dir {
  readonly #path: string
  #left?: Dirent[]
  #hasRead = false
  #isBusy = false

  constructor(path: string, entries: Dirent[]) {
    if (entries == null) throw coded('ERR_MISSING_ARGS', 'The "handle" argument must be specified', TypeError)
    this.#path = path
    this.#left = entries.reverse()
  }

  get path(): string {
    if (!(#path in this)) throw coded('ERR_INVALID_THIS', 'Value of "this" must be of type Dir', TypeError)
    return this.#path
  }

  get #entries(): Dirent[] {
    if (!this.#left) throw coded('ERR_DIR_CLOSED', 'Directory handle was closed')
    return this.#left
  }

  #next(): Dirent | null {
    this.#hasRead = true
    return this.#entries.pop() ?? null
  }

  #close(): void {
    this.#entries.length = 0
    this.#left = undefined
  }

  #checkIdle(): void {
    if (this.#isBusy) throw coded('ERR_DIR_CONCURRENT_OPERATION', 'a synchronous call must wait for the read that is under way')
  }

  readSync(): Dirent | null {
    this.#checkIdle()
    return this.#next()
  }

  closeSync(): void {
    this.#checkIdle()
    this.#close()
  }

  read(callback?: Callback) {
    const isFirst = !this.#hasRead // Node answers most later ones from a buffer
    const answer = either(() => this.#next(), callback)
    if (isFirst) {
      this.#isBusy = true
      queueMicrotask(() => (this.#isBusy = false))
    }
    return answer
  }

  close(callback?: Callback) {
    return either(() => this.#close(), callback)
  }

  async *entries() {
    try {
      for (let entry = await this.read(); entry; entry = await this.read()) yield entry
    } finally {
      this.#left = undefined
    }
  }

  [Symbol.asyncIterator]() {
    return this.entries()
  }

  [Symbol.dispose](): void {
    this.#left = undefined
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#left = undefined
  }
}

function either<T>(call: () => T, callback?: Callback) {
  return callback === undefined ? withPromise(call)() : withCallback(call)(callable('callback', callback))
}
