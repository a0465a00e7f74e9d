// A copy of a store appears whole or not at all. OPFS cannot rename two files in one step, so the
// copy is written in place, with a mark instead of its first bytes until the rest is durable.
import { coded, codeOf, EEXIST, ENOSPC, fromStorage, systemError } from '../errors.js'
import { isEmpty, whenFree, type Access, type Claim, type Place, type StoreFile } from './storage.js'

const mark = new TextEncoder().encode('vfsmirror unfinished copy\n')

export function isUnfinished([first]: StoreFile[]): boolean {
  const head = new Uint8Array(mark.length)
  first.read(head, { at: 0 })
  return head.every((byte, i) => byte === mark[i])
}

/** Claims a store, but not what is left of a copy that was cut short. */
export async function claimWhole(where: Place, access: Access): Promise<Claim> {
  const claim = await whenFree(where, (storage) => storage.claim(access))
  try {
    if (!isUnfinished(claim.files)) return claim
    throw coded('ERR_STORE_UNFINISHED', `the fork or salvage to ${JSON.stringify(where.name ?? where.file)} was cut short: repeat it, or remove the session`)
  } catch (error) {
    claim.release()
    throw fromStorage(error, 'open', where.name)
  }
}

/** Has fill write and flush a new store, where there is none or an unfinished one. A failure leaves nothing. */
export async function createWhole<T>(where: Place, syscall: string, fill: (files: StoreFile[]) => T | Promise<T>): Promise<T> {
  const failure = (errno: number) => systemError(errno, syscall, where.name ?? where.file)
  const claim = await whenFree(where, (storage) => storage.claim({ create: true })).catch((error) => {
    throw codeOf(error) === 'ERR_STORE_IN_USE' ? failure(EEXIST) : error
  })
  const [first, second] = claim.files
  function putHead(head: Uint8Array) {
    if (first.write(head, { at: 0 }) !== head.length) throw failure(ENOSPC)
    first.flush()
  }
  let isOurs = false
  try {
    isOurs = isEmpty(claim.files) || isUnfinished(claim.files)
    if (!isOurs) throw failure(EEXIST)
    putHead(mark)
    first.truncate(mark.length)
    second.truncate(0)
    const head = new Uint8Array(mark.length)
    const result = await fill([withHeadIn(head, first), second])
    putHead(head)
    claim.release()
    return result
  } catch (error) {
    await (isOurs ? claim.discard() : claim.release())
    throw fromStorage(error, syscall, where.name)
  }
}

/** Shows a file that holds only the mark as an empty one, and keeps in head what would overwrite the mark. */
function withHeadIn(head: Uint8Array, file: StoreFile): StoreFile {
  let written = false
  return {
    read(into, { at }) {
      const count = written ? file.read(into, { at }) : 0
      into.set(head.subarray(at, at + count))
      return count
    },
    write(data, { at }) {
      written = true
      if (at >= head.length) return file.write(data, { at })
      const part = data.subarray(0, head.length - at)
      head.set(part, at)
      return part.length // the engine goes on after a short write
    },
    getSize: () => (written ? file.getSize() : 0),
    truncate: (size) => file.truncate(Math.max(size, head.length)),
    flush: () => file.flush(),
  }
}
