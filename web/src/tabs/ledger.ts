import type { Engine } from '../engine.js'
import { interrupted } from '../remote/transport.js'
import { pack, type Reply, type Request } from './protocol.js'

/** One tab's requests. */
interface Account {
  /** The last that was applied. */
  done: number
  /** The last that may have been. */
  begun: number
  /** The replies that say more than "done", until the tab has them. */
  replies: Reply[]
  hasGone?: boolean
}

/**
 * Which changes the tabs have asked for and got. It is kept in the store, in step with the tree, so
 * it tells a new owner exactly which of the requests that are sent again it must not apply.
 */
export class Ledger {
  readonly #engine: Engine
  readonly #accounts: Map<string, Account>

  constructor(engine: Engine) {
    this.#engine = engine
    this.#accounts = new Map(JSON.parse(engine.call<string>('readLedger') || '[]', (_, value) => (value?.$bytes ? Uint8Array.from(value.$bytes) : value)))
    for (const account of this.#accounts.values()) {
      for (let id = account.done + 1; id <= account.begun; id++) account.replies.push({ id, error: pack(interrupted('this call')) })
      account.done = account.begun
    }
  }

  get tabs(): string[] {
    return [...this.#accounts.keys()]
  }

  /** The reply that a change got from an earlier owner, if it reached the store. */
  earlierReply({ tab, id }: Request): Reply | undefined {
    const account = this.#accounts.get(tab)
    if (!account || id > account.done) return undefined
    return account.replies.find((reply) => reply.id === id) ?? { id }
  }

  /** It precedes new changes, in case one of them is stored before the ledger has its outcome. */
  begin(changes: Request[]): void {
    for (const { tab, id, oldest } of changes) {
      const { done, replies } = this.#accounts.get(tab) ?? { done: oldest - 1, replies: [] }
      this.#accounts.set(tab, { done: Math.max(done, oldest - 1), begun: id, replies: replies.filter((reply) => reply.id >= oldest) })
    }
    this.save()
  }

  record({ tab, id }: Request, reply: Reply): void {
    const account = this.#accounts.get(tab)!
    account.done = id
    if (reply.error || reply.value !== undefined) account.replies.push(reply)
  }

  /** It stays in memory, as what the tab sent again before it went may still be on its way. */
  forget(tab: string): void {
    const account = this.#accounts.get(tab)
    if (account) account.hasGone = true
  }

  save(): void {
    const present = [...this.#accounts].filter(([, { hasGone }]) => !hasGone)
    this.#engine.call('writeLedger', JSON.stringify(present, (_, value) => (value instanceof Uint8Array ? { $bytes: [...value] } : value)))
  }
}
