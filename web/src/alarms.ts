import { unref } from './platform.js'

/** How late a timer may be before a call stands in for it. With the sink's own delay, this makes the promised 100 ms. */
const grace = 50
const longestLag = 100 // ms; only a retry waits longer

/**
 * The timers that start writing behind. A thread that does not return to its event loop fires none,
 * so every call into the engine first rings those that are overdue.
 */
export class Alarms {
  readonly #pending = new Map<number, { timer: ReturnType<typeof setTimeout>; setAt: number; patience: number }>()
  readonly #ring: (id: number) => void
  #earliest = Infinity
  #setAt = 0

  constructor(ring: (id: number) => void) {
    this.#ring = ring
  }

  set(id: number, ms: number): void {
    const wait = Math.max(ms, 0)
    const timer = setTimeout(() => this.#fire(id), wait)
    if (wait > longestLag) unref(timer) // Node stays for a write that is due, but not to retry a failing store for ever
    this.#pending.set(id, { timer, setAt: Date.now(), patience: wait + grace })
    this.#plan()
  }

  ringOverdue(): void {
    if (this.#pending.size === 0) return
    const now = Date.now() // a third of the price of performance.now; if it is set back, all are overdue
    if (now < this.#earliest && now >= this.#setAt) return
    for (const [id, { setAt, patience }] of [...this.#pending]) {
      if (now >= setAt + patience || now < setAt) this.#fire(id)
    }
  }

  /** Rings all but those that wait to retry a failing store. */
  ringEarly(): void {
    for (const [id, { patience }] of [...this.#pending]) {
      if (patience <= longestLag + grace) this.#fire(id)
    }
  }

  clear(): void {
    for (const { timer } of this.#pending.values()) clearTimeout(timer)
    this.#pending.clear()
  }

  #fire(id: number): void {
    const alarm = this.#pending.get(id)
    if (!alarm) return
    clearTimeout(alarm.timer)
    this.#pending.delete(id)
    this.#plan()
    this.#ring(id)
  }

  #plan(): void {
    const alarms = [...this.#pending.values()]
    this.#earliest = Math.min(...alarms.map(({ setAt, patience }) => setAt + patience))
    this.#setAt = Math.max(...alarms.map(({ setAt }) => setAt))
  }
}
