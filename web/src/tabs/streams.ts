// The owner's side of a stream.
import type { Lasting, StreamContext } from './operations.js'

const largestBacklog = 64 << 10 // bytes
const messageBytes = 64

/** It keeps the messages of one piece of work until its tab asks for them. */
export class OpenStream {
  readonly #life = new AbortController()
  readonly #input: WritableStreamDefaultWriter<Uint8Array>
  readonly #begin: () => Promise<void>
  #hasBegun = false
  #messages: unknown[] = []
  #backlog = 0
  #ending?: { error?: unknown }
  #refuseInput = () => {}
  #waiting: (() => void)[] = []

  constructor(work: Lasting, args: unknown[], hasInput: boolean) {
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>()
    this.#input = writable.getWriter()
    const context: StreamContext = { signal: this.#life.signal, input: hasInput ? readable : undefined, send: (...all) => this.#send(...all) }
    this.#begin = () => work(context, ...(args as never[])).then(() => this.#end({}), (error) => this.#end({ error }))
  }

  begin(): void {
    if (!this.#hasBegun) void this.#begin()
    this.#hasBegun = true
  }

  #changed(): void {
    for (const wake of this.#waiting.splice(0)) wake()
  }

  async #until(condition: () => unknown): Promise<void> {
    while (!condition() && !this.#life.signal.aborted) await new Promise<void>((wake) => this.#waiting.push(wake))
  }

  #send(message: unknown, bytes = 0): Promise<void> {
    if (!this.#life.signal.aborted) this.#messages.push(message)
    this.#backlog += bytes + messageBytes
    this.#changed()
    return this.#until(() => this.#backlog < largestBacklog)
  }

  #end(ending: { error?: unknown }): void {
    this.#ending = ending
    this.#changed()
  }

  async next(): Promise<{ messages: unknown[]; done: boolean }> {
    this.begin()
    await this.#until(() => this.#messages.length > 0 || this.#ending)
    const messages = this.#messages.splice(0)
    this.#backlog = 0
    this.#changed()
    const failed = this.#ending && 'error' in this.#ending
    if (failed && messages.length === 0) throw this.#ending!.error
    return { messages, done: !failed && (this.#ending !== undefined || this.#life.signal.aborted) }
  }

  /** Takes a piece of input, or null for its end. It resolves to whether more is wanted. */
  feed(piece: Uint8Array | null): Promise<boolean> {
    return new Promise((resolve) => {
      this.#refuseInput = () => resolve(false)
      const taken = piece ? this.#input.write(piece) : this.#input.close()
      taken.then(() => resolve(true), this.#refuseInput)
    })
  }

  stop(): void {
    this.#life.abort()
    this.#refuseInput()
    this.#changed()
  }
}
