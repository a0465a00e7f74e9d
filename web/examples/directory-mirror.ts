// Keeps a session in a directory of the File System Access API, such as one from showDirectoryPicker().
// Such a directory has no modes, times or links to set: hard links become copies, and symlinks are left out.
// It has no moves either, so a rename deletes and then writes: flush before the page may close.
import { open, type SeedEntry, type Session, type VfsMutation, type WriteMutation } from 'vfsmirror'

/** Opens a session on what the directory holds, and writes every change back to it. */
export function openDirectory(top: FileSystemDirectoryHandle): Promise<Session> {
  return open({
    seed: entriesOf(top, ''),
    sink: {
      record: (mutation) => apply(top, mutation),
      flush() {}, // a record is in the directory once it is taken
    },
  })
}

async function* entriesOf(directory: FileSystemDirectoryHandle, above: string): AsyncGenerator<SeedEntry> {
  for await (const handle of directory.values()) {
    const path = `${above}/${handle.name}`
    if (handle instanceof FileSystemFileHandle) {
      const file = await handle.getFile()
      yield { kind: 'write', path, bytes: new Uint8Array(await file.arrayBuffer()), mtimeMs: file.lastModified }
    } else {
      yield { kind: 'mkdir', path }
      yield* entriesOf(handle as FileSystemDirectoryHandle, path)
    }
  }
}

/** A record that fails is offered again, so each step can be repeated. */
async function apply(top: FileSystemDirectoryHandle, mutation: VfsMutation): Promise<void> {
  if (mutation.kind === 'chmod') return
  const names = mutation.path.split('/').slice(1)
  const name = names.pop()!
  let parent = top
  for (const above of names) parent = await parent.getDirectoryHandle(above, { create: true })

  if (mutation.kind === 'write') {
    await write(await parent.getFileHandle(name, { create: true }), mutation)
  } else if (mutation.kind === 'mkdir') {
    await parent.getDirectoryHandle(name, { create: true })
  } else {
    await parent.removeEntry(name, { recursive: true }).catch((error) => {
      if (error.name !== 'NotFoundError') throw error
    })
  }
}

async function write(handle: FileSystemFileHandle, mutation: WriteMutation): Promise<void> {
  const position = mutation.appendOffset ?? 0
  const file = await handle.createWritable({ keepExistingData: position > 0 })
  await file.write({ type: 'write', position, data: mutation.slice(position) })
  await file.close()
}
