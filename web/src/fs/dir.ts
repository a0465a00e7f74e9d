import { coded } from '../errors.js'
import { withCallback, withPromise, type Callback } from './async.js'
import type { Dirent } from './stats.js'

/** A directory's entries as they were when it was opened. */
export class Dir {
  #left?: Dirent[]

  constructor(readonly path: string, entries: Dirent[]) {
    this.#left = entries.reverse()
  }

  get #entries(): Dirent[] {
    if (!this.#left) throw coded('ERR_DIR_CLOSED', 'Directory handle was closed')
    return this.#left
  }

  readSync(): Dirent | null {
    return this.#entries.pop() ?? null
  }

  closeSync(): void {
    this.#entries.length = 0
    this.#left = undefined
  }

  read(callback?: Callback) {
    return either(() => this.readSync(), callback)
  }

  close(callback?: Callback) {
    return either(() => this.closeSync(), callback)
  }

  async *[Symbol.asyncIterator]() {
    try {
      for (let entry; (entry = await this.read()); ) yield entry
    } finally {
      this.#left = undefined
    }
  }
}

const either = <T>(call: () => T, callback?: Callback) => (callback ? withCallback(call)(callback) : withPromise(call)())
