import { checkKeys, string } from '../checks.js'
import { checkSignal, coded, notProvided } from '../errors.js'
import { readingCalls } from '../remote/fs.js'
import type { StreamOptions, Transport } from '../remote/transport.js'
import type { Status } from '../session.js'
import { fileCalls, pathsOf } from './files.js'
import { Order } from './order.js'
import { snapshotsOf } from './snapshots.js'
import { streams } from './streams.js'
import type { Endpoint, Info } from './wire.js'

const reads: string[] = [...readingCalls, 'glob', 'identify', 'readAt', 'status', 'listSnapshots', 'diff']
const everything = ['/']

export function httpTransport(session: Endpoint): Transport {
  const order = new Order()
  const closing = new AbortController()
  const files = fileCalls(session)
  const snapshots = snapshotsOf(session)
  const others = {
    createSnapshot: snapshots.create, listSnapshots: snapshots.list, deleteSnapshot: snapshots.delete, pruneSnapshots: snapshots.prune,
    diff: snapshots.diff, restoreSnapshot: snapshots.restore,
    flush: () => session.json('POST', 'flush'),

    async status(): Promise<Status> {
      const info = await session.json<Info>('GET', 'info')
      return { pendingBytes: info.pending_bytes, lagMs: info.lag_ms, storeBytes: info.store_bytes, lastError: info.last_error ? coded('EIO', info.last_error) : undefined }
    },

    async fork(place: { name: string }, options: { at?: string } = {}) {
      checkKeys(place, ['name'], 'place')
      checkKeys(options, ['at'])
      await session.json('POST', 'fork', { json: { name: string('name', place.name), at: options.at } })
    },
  } as Record<string, (...args: unknown[]) => Promise<unknown>>

  let closed: Promise<void> | undefined
  function checkOpen() {
    if (closed) throw coded('ERR_SESSION_CLOSED', 'the connection is closed')
  }

  return {
    async call<T>(name: string, ...given: unknown[]) {
      checkOpen()
      const args = given.map((arg) => (ArrayBuffer.isView(arg) ? copyOf(arg) : arg)) // the caller may reuse it while this waits
      const paths = name in files && name !== 'glob' ? pathsOf(name, args).map(String) : everything
      return order.run(paths, !reads.includes(name), () => (files[name] ?? others[name])(...args)) as Promise<T>
    },

    async *stream<T>(name: string, args: unknown[], { input, signal }: StreamOptions = {}) {
      checkOpen()
      if (!streams[name]) throw notProvided(`${name} over HTTP; use fs.watch`)
      const inTurn = <R>(send: () => Promise<R>) => order.run(everything, true, send)
      const ends = AbortSignal.any([closing.signal, ...(signal ? [signal] : [])])
      try {
        yield* streams[name]({ session, input, signal: ends, inTurn }, ...args) as AsyncGenerator<T, void>
      } catch (error) {
        checkSignal(signal)
        if (closing.signal.aborted && name === 'watch') return
        if (closing.signal.aborted) checkOpen()
        throw error
      }
    },

    close() {
      closed ??= order.run(everything, true, () => closing.abort())
      return closed
    },
  }
}

const copyOf = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice()
