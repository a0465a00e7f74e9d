import { badType, badValue } from '../checks.js'
import { coded } from '../errors.js'
import { files } from './files.js'
import { opfs } from './opfs.js'

/** Where a session is stored: under a name in OPFS, in a Worker, or in a file, under Node. */
export type Location = { name: string; file?: undefined } | { file: string | URL; name?: undefined }

/** A fork or a salvage needs a place that is free. One that holds anything, or stays in use, is EEXIST. */
export type Place = Location & {
  /** How many milliseconds to wait for a store that is in use. Default 3,000 in OPFS and 1,000 for a file. */
  lockWait?: number
}

/** One of a store's two files, shaped as OPFS has them. */
export interface StoreFile {
  read(into: Uint8Array, options: { at: number }): number
  write(data: Uint8Array, options: { at: number }): number
  getSize(): number
  truncate(size: number): void
  flush(): void
}

/** A store's files, which nobody else can open until they are released. */
export interface Claim {
  files: StoreFile[]
  release(): void
  /** Releases and deletes them. */
  discard(): Promise<void>
}

export interface Access {
  create: boolean
  readOnly?: boolean
}

/** Its functions resolve to undefined or false while the store is in use, and are then tried again. */
export interface Storage {
  claim(access: Access): Promise<Claim | undefined>
  remove(check: (files: StoreFile[]) => Promise<void>): Promise<boolean>
  defaultLockWait: number
}

export const isEmpty = (files: StoreFile[]) => files.every((file) => file.getSize() === 0)

function storageAt(where: Location): Storage {
  if (typeof where !== 'object' || where === null) throw badType('where', 'an object such as { name }', where)
  const { name, file } = where
  if (name !== undefined && file !== undefined) throw badValue('file', 'cannot go with a name', file)
  if (file !== undefined) return files(file)
  if (typeof name !== 'string' || !/^\P{Surrogate}+$/u.test(name)) throw badValue('name', 'must be well-formed text that is not empty', name)
  return opfs(name)
}

/** Repeats attempt until the store is free or lockWait milliseconds have passed. */
export async function whenFree<T>(
  where: Place,
  attempt: (storage: Storage) => Promise<T | undefined | false>,
): Promise<T> {
  const storage = storageAt(where)
  const { lockWait = storage.defaultLockWait } = where
  if (typeof lockWait !== 'number' || Number.isNaN(lockWait)) throw badType('lockWait', 'a number of milliseconds', lockWait)
  const deadline = performance.now() + lockWait
  for (;;) {
    const result = await attempt(storage)
    if (result) return result
    if (performance.now() >= deadline) {
      const holder = where.name ? 'another tab or Worker' : 'another process or session'
      throw coded('ERR_STORE_IN_USE', `store is in use: ${holder} has ${JSON.stringify(where.name ?? where.file)} open`)
    }
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
}
