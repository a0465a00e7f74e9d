// Requests may overtake each other, so a call waits for the earlier ones that it could observe or disturb.
import path from 'path-browserify'

/** How many requests are under way at once. Writes among them share one wait for the device or the bucket. */
const width = 16

interface Call {
  /** As they are spelt, so two ways to one file through a link do not wait for each other. */
  paths: string[]
  changes: boolean
  start(): Promise<unknown>
}

const overlap = (a: string, b: string) => a.startsWith(b) || b.startsWith(a)
const conflict = (a: Call, b: Call) => (a.changes || b.changes) && a.paths.some((one) => b.paths.some((other) => overlap(one, other)))

export class Order {
  readonly #running = new Set<Call>()
  readonly #waiting: Call[] = []

  run<T>(paths: string[], changes: boolean, work: () => T | Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const start = () => Promise.resolve().then(work).then(resolve, reject)
      this.#waiting.push({ paths: paths.map((name) => path.join('/', name, '/')), changes, start })
      this.#advance()
    })
  }

  #advance(): void {
    while (this.#waiting.length > 0 && this.#running.size < width) {
      const next = this.#waiting[0]
      if ([...this.#running].some((call) => conflict(call, next))) return
      this.#waiting.shift()
      this.#running.add(next)
      void next.start().then(() => {
        this.#running.delete(next)
        this.#advance()
      })
    }
  }
}

/** After a failure it starts no more, and rejects once those under way have ended. */
export async function inParallel<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const failures: unknown[] = []
  let next = 0
  async function worker() {
    while (next < items.length && failures.length === 0) await work(items[next++]).catch((error) => failures.push(error))
  }
  await Promise.all(Array.from({ length: width }, worker))
  if (failures.length > 0) throw failures[0]
}
