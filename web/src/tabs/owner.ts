// The owner's side of the protocol.
import { coded, codeOf } from '../errors.js'
import type { Tree } from '../fs/args.js'
import { nextTask } from '../platform.js'
import { interrupted } from '../remote/transport.js'
import type { OpenOptions, Session } from '../session.js'
import { Ledger } from './ledger.js'
import { operationsOf, type Operations } from './operations.js'
import { names, pack, unpack, version, type Announcement, type Reply, type Request, type WorkerNews } from './protocol.js'
import { OpenStream } from './streams.js'

interface Tab {
  replies: BroadcastChannel
  lastId: number
  streams: Map<string, OpenStream>
}

/** The options that shape a session, so that all tabs must agree on them. */
const shared = ['shell', 'roots', 'cacheBytes', 'maxBytes', 'maxEntries'] as const

// The requests of a batch share one flush.
const largestBatch = { requests: 256, bytes: 4 << 20 }

// A Worker that is being ended may lose its files first. It must not pass that off as an answer, so such errors wait
// for a sign that its page is still there.
const endings: unknown[] = ['EIO', 'ERR_ENGINE_PANIC']
const mayBeEnding = ({ error }: Reply) => error !== undefined && endings.includes(codeOf(unpack(error)))

const sizeOf = ({ args }: Request) => args.reduce((size: number, argument) => size + ((argument as string | undefined)?.length ?? 0), 0)

/** These flush by themselves. Within a batch, they would store a part of it, which the ledger could not vouch for. */
const goesAlone = (request: Request) => /^(flush|fork|diff)$|Snapshot/.test(request.name) || sizeOf(request) > largestBatch.bytes

function batchLength(queue: Request[]): number {
  if (goesAlone(queue[0])) return 1
  let [count, bytes] = [0, 0]
  for (const request of queue.slice(0, largestBatch.requests)) {
    if (goesAlone(request) || bytes >= largestBatch.bytes) break
    count++
    bytes += sizeOf(request)
  }
  return count
}

async function replyTo({ id }: Request, answer: () => unknown): Promise<Reply> {
  try {
    return { id, value: pack(await answer()) }
  } catch (error) {
    return { id, error: pack(error instanceof Error ? error : new Error(String(error))) }
  }
}

/** It never resolves once the page that started this Worker has gone. */
function pageAnswers(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel()
  postMessage({ vfsmirror: 'asking' } satisfies WorkerNews, [port2])
  return new Promise((resolve) => (port1.onmessage = resolve)).finally(() => port1.close())
}

/** Answers the tabs of one session. */
export class Owner {
  readonly #id = crypto.randomUUID()
  readonly #tabs = new Map<string, Tab>()
  readonly #queue: Request[] = []
  readonly #ledger: Ledger
  readonly #operations: Operations
  readonly #announcements: BroadcastChannel
  #working?: Promise<void>
  #closing = false

  constructor(readonly session: Session, readonly tree: Tree, readonly options: OpenOptions & { name: string }, requests: BroadcastChannel) {
    this.#ledger = new Ledger(tree.engine)
    this.#operations = operationsOf(session, tree)
    this.#announcements = new BroadcastChannel(names.announcements(options.name))
    this.#ledger.tabs.forEach((id) => this.#tab(id))
    requests.onmessage = ({ data }) => this.#receive(data)
    this.#announce()
  }

  #announce(): void {
    this.#announcements.postMessage({ owner: this.#id, version } satisfies Announcement)
  }

  #tab(id: string): Tab {
    const known = this.#tabs.get(id)
    if (known) return known
    const tab: Tab = { replies: new BroadcastChannel(names.replies(id)), lastId: 0, streams: new Map() }
    this.#tabs.set(id, tab)
    void navigator.locks.request(names.tabLock(id), async () => {
      await this.#working
      this.#tabs.delete(id)
      this.#ledger.forget(id)
      tab.streams.forEach((stream) => stream.stop())
      tab.replies.close()
    })
    return tab
  }

  #receive(request: Request): void {
    if (this.#closing) return
    if (request.owner !== this.#id) return this.#announce()
    const tab = this.#tab(request.tab)
    if (request.id <= tab.lastId) return
    tab.lastId = request.id
    this.#queue.push(request)
    this.#working ??= this.#work()
  }

  #reply(tab: string, replies: Reply[]): void {
    if (replies.length > 0) this.#tabs.get(tab)?.replies.postMessage(replies)
  }

  async #work(): Promise<void> {
    while (this.#queue.length > 0 && !this.#closing) {
      await new Promise<void>(nextTask) // for the requests that have come meanwhile
      const batch = this.#queue.splice(0, batchLength(this.#queue))
      const replies = await this.#answer(batch)
      if ([...replies.values()].some(mayBeEnding)) await pageAnswers()
      for (const tab of new Set(batch.map(({ tab }) => tab))) this.#reply(tab, batch.flatMap((request) => (request.tab === tab && replies.get(request)) || []))
    }
    this.#working = undefined
  }

  /** Applies a batch, and makes it durable together with its entries in the ledger. */
  async #answer(batch: Request[]): Promise<Map<Request, Reply>> {
    const { changes } = this.#operations
    const replies = new Map<Request, Reply>()
    const fresh = new Set(batch.filter((request) => Object.hasOwn(changes, request.name) && !this.#ledger.earlierReply(request)))
    this.tree.engine.flushFollows = fresh.size > 0
    try {
      if (fresh.size > 0) this.#ledger.begin([...fresh])
      for (const request of batch) {
        const reply = await this.#apply(request)
        if (reply) replies.set(request, reply)
        if (fresh.has(request)) this.#ledger.record(request, reply!)
      }
      if (fresh.size > 0) this.#ledger.save()
      if (fresh.size > 0) await this.session.flush()
    } catch (error) {
      for (const request of batch) {
        const isLost = fresh.has(request) ? !replies.get(request)?.error : !replies.has(request)
        if (isLost) replies.set(request, { id: request.id, error: pack(error) })
      }
    }
    this.tree.engine.flushFollows = false
    return replies
  }

  /** It gives no reply to a request that must wait for a stream, which gets its own later. */
  #apply(request: Request): Reply | Promise<Reply> | undefined {
    const { name, tab } = request
    const { reads, changes } = this.#operations
    const args = request.args.map(unpack) as never[]
    if (Object.hasOwn(changes, name)) return this.#ledger.earlierReply(request) ?? replyTo(request, () => changes[name](...args))
    if (Object.hasOwn(reads, name)) return replyTo(request, () => reads[name](...args))
    if (name === 'join') return replyTo(request, () => this.#checkOptions(args[0]))
    void replyTo(request, () => this.#onStream(request, args)).then(async (reply) => {
      if (mayBeEnding(reply)) await pageAnswers()
      if (!this.#closing) this.#reply(tab, [reply])
    })
  }

  #checkOptions(theirs: OpenOptions): void {
    const different = shared.filter((key) => JSON.stringify(theirs[key]) !== JSON.stringify(this.options[key]))
    if (different.length > 0) throw coded('ERR_STORE_IN_USE', `store is in use: another tab has it open with other options (${different.join(', ')})`)
  }

  #onStream({ name, tab, resent }: Request, [id, ...args]: never[]): unknown {
    const { streams } = this.#tab(tab)
    if (name === 'start') {
      // Work begins only when it is read, which shows that the tab knows its owner: so no other has begun it.
      // A watch is harmless, and must see the calls that follow it.
      const isWatch = args[0] === 'watch' || args[0] === 'records'
      if (isWatch && resent) throw interrupted('a watch')
      streams.set(id, new OpenStream(this.#operations.lasting[args[0]], args[1], args[2]))
      return isWatch ? streams.get(id)!.begin() : undefined
    }
    const stream = streams.get(id)
    if (name === 'feed') return stream?.feed(args[0]) ?? false
    if (name === 'next') return stream?.next() ?? Promise.reject(interrupted('a command, an archive, a push or a pull'))
    streams.delete(id)
    return stream?.stop()
  }

  /** Finishes the batch that it is at. All else, the tabs send to the next owner. */
  async leave(): Promise<void> {
    this.#closing = true
    await this.#working
  }
}
