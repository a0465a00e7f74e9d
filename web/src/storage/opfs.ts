// In OPFS, a session is the files 1 and 2 in the directory vfsmirror/NAME. Their access handles
// are the lock, which the browser lets go when the Worker ends.
import { coded, ENOENT, ENOSPC, notProvided, systemError } from '../errors.js'
import type { Storage } from './storage.js'

async function top(): Promise<FileSystemDirectoryHandle> {
  if (!globalThis.navigator?.storage?.getDirectory) {
    throw coded('ERR_NO_OPFS', 'there is no OPFS here: a named session needs a page on HTTPS or localhost; under Node, give a file')
  }
  return (await navigator.storage.getDirectory()).getDirectoryHandle('vfsmirror', { create: true })
}

export async function listNames(): Promise<string[]> {
  const names = []
  for await (const name of (await top()).keys()) names.push(decodeURIComponent(name))
  return names.sort()
}

export function opfs(name: string): Storage {
  const directory = encodeURIComponent(name).replaceAll('.', '%2E')

  function rethrowUnlessBusy(error: unknown, syscall: string): void {
    const kind = (error as Error).name
    if (kind === 'NotFoundError') throw systemError(ENOENT, syscall, name)
    if (kind === 'QuotaExceededError') throw systemError(ENOSPC, syscall, name)
    if (kind !== 'NoModificationAllowedError') throw error
  }

  async function remove(parent: FileSystemDirectoryHandle): Promise<boolean> {
    try {
      await parent.removeEntry(directory, { recursive: true })
      return true
    } catch (error) {
      rethrowUnlessBusy(error, 'remove')
      return false
    }
  }

  return {
    defaultLockWait: 3000, // a busy Worker keeps its handles for up to 2 s after it is terminated

    async claim({ create }) {
      const files: FileSystemSyncAccessHandle[] = []
      const release = () => files.forEach((file) => file.close())
      try {
        const parent = await top()
        if (!('createSyncAccessHandle' in FileSystemFileHandle.prototype)) throw notProvided('stored sessions outside a dedicated Worker')
        const dir = await parent.getDirectoryHandle(directory, { create })
        const handles = await Promise.all(['1', '2'].map((file) => dir.getFileHandle(file, { create: true })))
        for (const handle of handles) files.push(await handle.createSyncAccessHandle()) // in turn, or two tabs could get one each
        return { files, release, discard: async () => void (release(), await remove(parent)) }
      } catch (error) {
        release()
        rethrowUnlessBusy(error, 'open')
      }
    },

    remove: async () => remove(await top()),
  }
}
