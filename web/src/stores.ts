// Work on stored sessions that are not open.
import { checkKeys } from './checks.js'
import { Engine } from './engine.js'
import { codeOf } from './errors.js'
import { listFiles } from './storage/files.js'
import { listNames } from './storage/opfs.js'
import { whenFree, type Place, type StoreFile } from './storage/storage.js'
import { claimWhole, createWhole, isUnfinished } from './storage/whole.js'
import { compile, type Build, type WasmSource } from './wasm.js'

export type StoreOptions = Place & { wasm?: WasmSource }

export interface Report {
  entries: number
  /** Of content that passed its checksum. */
  bytes: number
  /** What is wrong, or was lost. The path is empty if it concerns the whole store, and `snapshot` unless it is in one. */
  damage: { path: string; problem: string; snapshot: string }[]
  /** What opening the store had to recover from; empty after a clean close. */
  recovery: string
}

export const checkPlace = (place: Place) => checkKeys(place, ['name', 'file', 'lockWait'], 'place')
const checkStore = (where: StoreOptions) => checkKeys(where, ['name', 'file', 'lockWait', 'wasm'], 'where')

async function runOnce<T>(build: Build, where: StoreOptions, files: StoreFile[], method: string, args?: object): Promise<T> {
  const engine = await Engine.start(await compile(build, where.wasm), files)
  try {
    return await engine.request<T>(method, args)
  } finally {
    engine.end()
  }
}

async function claimed<T>(where: StoreOptions, use: (files: StoreFile[]) => Promise<T>): Promise<T> {
  checkStore(where)
  const claim = await claimWhole(where, { create: false, readOnly: true })
  return use(claim.files).finally(() => claim.release())
}

/** The names of the sessions in OPFS or, under Node, the files of those in a directory. */
export async function list(directory?: string): Promise<string[]> {
  return directory === undefined ? listNames() : listFiles(directory)
}

/** Deletes a stored session, damaged or not. It refuses one that is in use, and a file that is no store. */
export async function remove(where: StoreOptions): Promise<void> {
  checkStore(where)
  const check = (files: StoreFile[]) =>
    runOnce<void>('core', where, files, 'open', { stored: true, readOnly: true, images: [] }).catch((error) => {
      if (codeOf(error) === 'ERR_NOT_A_STORE' && !isUnfinished(files)) throw error
    })
  await whenFree(where, (storage) => storage.remove(check))
}

/** Checks every checksum and reference, and changes nothing. Damage is listed, not thrown. */
export function verify(where: StoreOptions): Promise<Report> {
  return claimed(where, (files) => runOnce('full', where, files, 'verify'))
}

/** Copies all that can still be read to a new store, and lists what was lost. */
export async function salvage(from: StoreOptions, to: Place): Promise<Report> {
  checkPlace(to)
  return claimed(from, (damaged) => createWhole(to, 'salvage', (fresh) => runOnce<Report>('full', from, [...damaged, ...fresh], 'salvage')))
}
