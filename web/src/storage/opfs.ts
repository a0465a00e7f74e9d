// In OPFS, a session is the files 1 and 2 in the directory vfsmirror/NAME. Their access handles
// are the lock, which the browser lets go when the Worker ends.
import { coded, fromStorage, notProvided } from '../errors.js'
import type { Storage } from './storage.js'

async function top(): Promise<FileSystemDirectoryHandle> {
  if (!globalThis.navigator?.storage?.getDirectory) {
    throw coded('ERR_NO_OPFS', 'there is no OPFS here: a named session needs a page on HTTPS or localhost; under Node, give a file')
  }
  const root = await navigator.storage.getDirectory().catch((cause) => {
    throw Object.assign(coded('ERR_NO_OPFS', `the browser refuses OPFS, as some do in a private window (${cause})`), { cause })
  })
  return root.getDirectoryHandle('vfsmirror', { create: true })
}

/** What browsers say of a file that is open elsewhere. The second is Safari's. */
const busy = ['NoModificationAllowedError', 'InvalidStateError']

export async function listNames(): Promise<string[]> {
  const names = []
  try {
    for await (const name of (await top()).keys()) names.push(decodeURIComponent(name))
  } catch (error) {
    throw fromStorage(error, 'scandir')
  }
  return names.sort()
}

const directoryOf = (name: string) => encodeURIComponent(name).replaceAll('.', '%2E')

/** A session's files, or undefined while it is open. It works outside a Worker too. */
export async function closedFiles(name: string): Promise<File[] | undefined> {
  try {
    const dir = await (await top()).getDirectoryHandle(directoryOf(name))
    const handles = await Promise.all(['1', '2'].map((file) => dir.getFileHandle(file)))
    const lock = await handles[0].createWritable() // which changes nothing unless it is closed
    return await Promise.all(handles.map((handle) => handle.getFile())).finally(() => lock.abort())
  } catch (error) {
    if (!busy.includes((error as Error).name)) throw fromStorage(error, 'open', name)
  }
}

export function opfs(name: string): Storage {
  const directory = directoryOf(name)

  function rethrowUnlessBusy(error: unknown, syscall: string): void {
    if (!busy.includes((error as Error).name)) throw fromStorage(error, syscall, name)
  }

  async function remove(): Promise<boolean> {
    try {
      await (await top()).removeEntry(directory, { recursive: true })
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
      async function discard() {
        release()
        await remove()
      }
      try {
        const parent = await top()
        if (!('createSyncAccessHandle' in FileSystemFileHandle.prototype)) throw notProvided('stored sessions outside a dedicated Worker')
        const dir = await parent.getDirectoryHandle(directory, { create })
        const handles = await Promise.all(['1', '2'].map((file) => dir.getFileHandle(file, { create: true })))
        for (const handle of handles) files.push(await handle.createSyncAccessHandle()) // in turn, or two tabs could get one each
        return { files, release, discard }
      } catch (error) {
        release()
        rethrowUnlessBusy(error, 'open')
      }
    },

    remove,
  }
}
