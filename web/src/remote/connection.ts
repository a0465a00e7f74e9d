import { Buffer } from 'buffer'
import { checkedOptions, keptBy, piecesOf, type Archive, type ExportOptions, type ImportOptions } from '../archives.js'
import { abortSignal, checkKeys } from '../checks.js'
import type { VfsMutation, WriteMutation } from '../records.js'
import type { Session, Status } from '../session.js'
import type { Snapshots } from '../snapshots.js'
import { exec, type ExecOptions, type ExecResult } from './exec.js'
import { remoteFs, type RemoteFileSystem } from './fs.js'
import { following, type Transport } from './transport.js'

/** A mutation record without its bytes. After an overflow, anything may have changed. */
export type RemoteRecord = Exclude<VfsMutation, WriteMutation> | Omit<WriteMutation, 'bytes' | 'slice'> | { kind: 'overflow' }

/** A session from outside its thread. Every change resolves once it is durable. */
export interface Connection extends AsyncDisposable, Pick<Session, 'flush' | 'fork' | 'importTar' | 'exportTar' | 'exportTarStream'> {
  readonly fs: RemoteFileSystem
  readonly snapshots: Omit<Snapshots, 'open'>
  /** Runs a bash script, or a command with its arguments. It resolves whatever the exit status. */
  exec(command: string | string[], options?: ExecOptions): Promise<ExecResult>
  /** The records of each commit from the first read on, at or beneath a path. */
  records(options?: { path?: string; signal?: AbortSignal }): AsyncIterableIterator<RemoteRecord>
  status(): Promise<Status>
  /** Waits for the calls that were made, and ends this connection's watchers and processes. */
  close(): Promise<void>
}

/** What an archive on its way says. */
export type ArchiveMessage = { piece: Uint8Array } | { progress: { entries: number; bytes: number } } | { skipped: [path: string, what: string] }

/** Yields the pieces of an archive, and gives the rest to the caller's functions. */
async function* exchange(transport: Transport, name: string, args: unknown[], options: ReturnType<typeof checkedOptions>, input?: AsyncIterable<Uint8Array>) {
  for await (const message of transport.stream<ArchiveMessage>(name, args, { input, signal: options.signal })) {
    if ('piece' in message) yield message.piece
    else if ('progress' in message) options.onProgress(message.progress)
    else options.onSkipped(...message.skipped)
  }
}

export function connectionOver(transport: Transport): Connection {
  const forward = (name: string) => (...args: unknown[]) => transport.call<never>(name, ...args)

  async function importTar(archive: Archive, path = '/', options: ImportOptions = {}) {
    checkKeys(options, ['onProgress', 'onSkipped', 'signal'])
    await exchange(transport, 'importTar', [path], checkedOptions(options), piecesOf(archive)).next() // it has no pieces to yield
  }

  function exportPieces(path = '/', options: ExportOptions = {}) {
    return exchange(transport, 'exportTar', [path, keptBy(options)], checkedOptions(options))
  }

  return {
    fs: remoteFs(transport),
    snapshots: {
      create: forward('createSnapshot'), list: forward('listSnapshots'), delete: forward('deleteSnapshot'),
      diff: forward('diff'), restore: forward('restoreSnapshot'), prune: forward('pruneSnapshots'),
    },
    exec: (command, options = {}) => exec(transport, command, options),
    flush: forward('flush'),
    fork: forward('fork'),
    status: forward('status'),
    importTar,

    records(options = {}) {
      checkKeys(options, ['path', 'signal'])
      return following(transport, 'records', [options.path], abortSignal('options.signal', options.signal))
    },

    async exportTar(path, options) {
      const pieces = []
      for await (const piece of exportPieces(path, options)) pieces.push(piece)
      return Buffer.concat(pieces)
    },

    exportTarStream(path, options) {
      const pieces = exportPieces(path, options)
      return new ReadableStream({
        async pull(controller) {
          const { done, value } = await pieces.next()
          if (done) controller.close()
          else controller.enqueue(value)
        },
        cancel: async () => void (await pieces.return()),
      })
    },

    close: () => transport.close(),
    [Symbol.asyncDispose]: () => transport.close(),
  }
}
