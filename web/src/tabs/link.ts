// A tab's side of the protocol.
import { abortError, checkSignal, coded } from '../errors.js'
import type { StreamOptions, Transport } from '../remote/transport.js'
import { names, pack, unpack, version, type Announcement, type Reply, type Request } from './protocol.js'

interface Pending {
  request: Omit<Request, 'owner' | 'tab' | 'oldest'>
  answer: Promise<unknown>
  resolve(value: unknown): void
  reject(error: unknown): void
}

/** A transport to whoever owns a session, now or later. */
export class Link implements Transport {
  readonly tab = crypto.randomUUID()
  readonly #requests: BroadcastChannel
  readonly #announcements: BroadcastChannel
  readonly #replies = new BroadcastChannel(names.replies(this.tab))
  readonly #pending = new Map<number, Pending>()
  /** Each fails a stream that is open. */
  readonly #streams = new Set<(error: unknown) => void>()
  #owner = ''
  #lastId = 0
  #ended?: unknown

  constructor(session: string) {
    this.#requests = new BroadcastChannel(names.requests(session))
    this.#announcements = new BroadcastChannel(names.announcements(session))
    this.#announcements.onmessage = ({ data }) => this.#meet(data)
    this.#replies.onmessage = ({ data }) => data.forEach((reply: Reply) => this.#receive(reply))
  }

  #meet({ owner, version: theirs }: Announcement): void {
    if (theirs !== version) return this.fail(coded('ERR_STORE_IN_USE', 'store is in use: another tab has it open with another release of vfsmirror'))
    if (owner === this.#owner) return
    this.#owner = owner
    for (const { request } of this.#pending.values()) this.#send(request)
  }

  #send(request: Pending['request']): void {
    const [oldest] = this.#pending.keys()
    this.#requests.postMessage({ ...request, owner: this.#owner, tab: this.tab, oldest } satisfies Request)
    request.resent = this.#owner !== ''
  }

  #receive({ id, value, error }: Reply): void {
    const pending = this.#pending.get(id)
    this.#pending.delete(id)
    if (error) pending?.reject(unpack(error))
    else pending?.resolve(unpack(value))
  }

  async call<T>(name: string, ...args: unknown[]): Promise<T> {
    if (this.#ended) throw this.#ended
    const packed = args.map(pack)
    this.#lastId++
    const pending = { request: { id: this.#lastId, name, args: packed } } as Pending
    pending.answer = new Promise((resolve, reject) => Object.assign(pending, { resolve, reject }))
    this.#pending.set(this.#lastId, pending)
    this.#send(pending.request)
    return pending.answer as Promise<T>
  }

  async *stream<T>(name: string, args: unknown[], { input, signal }: StreamOptions = {}): AsyncGenerator<T, void> {
    checkSignal(signal)
    const stream = crypto.randomUUID()
    let failure: { error: unknown } | undefined
    let wake = () => {}
    const stop = () => void this.call('stop', stream).catch(() => {}) // it fails only once the stream has gone
    function fail(error: unknown) {
      failure ??= { error }
      stop()
      wake()
    }
    async function unlessFailed<R>(answer: Promise<R>): Promise<R> {
      await new Promise<unknown>((resolve) => {
        wake = () => resolve(null)
        answer.then(resolve, resolve)
        if (failure) wake()
      })
      if (failure) throw failure.error
      return answer
    }
    const abort = () => fail(abortError(signal!))
    signal?.addEventListener('abort', abort)
    this.#streams.add(fail)
    try {
      await unlessFailed(this.call('start', stream, name, args, input !== undefined))
      if (input) this.#feed(stream, input).catch(fail)
      for (let done = false; !done; ) {
        const batch = await unlessFailed(this.call<{ messages: T[]; done: boolean }>('next', stream))
        for (const message of batch.messages) {
          yield message
          if (failure) throw failure.error
        }
        done = batch.done
      }
    } finally {
      signal?.removeEventListener('abort', abort)
      this.#streams.delete(fail)
      stop()
    }
  }

  async #feed(stream: string, input: AsyncIterable<Uint8Array>): Promise<void> {
    for await (const piece of input) {
      const wanted = await this.call<boolean>('feed', stream, piece)
      if (!wanted) return
    }
    await this.call('feed', stream, null)
  }

  async close(): Promise<void> {
    const closed = coded('ERR_SESSION_CLOSED', 'the connection is closed')
    this.#streams.forEach((fail) => fail(closed))
    this.#ended ??= closed
    await Promise.allSettled([...this.#pending.values()].map(({ answer }) => answer))
    this.fail(closed)
  }

  /** Ends the link at once, and all that waits on it. */
  fail(error: unknown): void {
    this.#ended ??= error
    this.#streams.forEach((fail) => fail(error))
    for (const { reject } of this.#pending.values()) reject(error)
    this.#pending.clear()
    for (const channel of [this.#requests, this.#announcements, this.#replies]) channel.close()
  }
}
