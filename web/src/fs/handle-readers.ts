// The readers that a FileHandle makes besides Node's streams.
import { EventEmitter } from 'events'
import type { Readable } from 'readable-stream'

/** The lines of a text stream, as events or by iteration: the part of readline.Interface that suits a file. */
export class Lines extends EventEmitter {
  readonly #input: Readable
  #closed = false

  constructor(input: Readable) {
    super()
    this.#input = input
    let [rest, afterReturn] = ['', false]
    input.on('data', (chunk: string) => {
      const lines = chunk.slice(afterReturn && chunk[0] === '\n' ? 1 : 0).split(/\r\n|[\r\n]/)
      afterReturn = chunk.endsWith('\r')
      lines[0] = rest + lines[0]
      rest = lines.pop() as string
      for (const line of lines) if (!this.#closed) this.emit('line', line)
    })
    input.on('end', () => (rest && this.emit('line', rest), this.close()))
    input.on('error', (error) => this.emit('error', error))
  }

  pause() { return this.#input.pause(), this }
  resume() { return this.#input.resume(), this }

  close(): void {
    if (this.#closed) return
    this.#closed = true
    this.#input.pause()
    this.emit('close')
  }

  async *[Symbol.asyncIterator]() {
    const lines: string[] = []
    let failure: Error | undefined
    let wake = () => {}
    this.on('line', (line) => (lines.push(line), this.pause(), wake()))
    this.on('error', (error) => ((failure = error), wake())).on('close', () => wake())
    try {
      while (lines.length > 0 || !(this.#closed || failure)) {
        if (lines.length === 0) await new Promise<void>((resolve) => ((wake = resolve), this.resume()))
        yield* lines.splice(0)
      }
      if (failure) throw failure
    } finally {
      this.close()
    }
  }
}

interface Handle {
  fd: number
  read(into: ArrayBufferView): Promise<{ bytesRead: number }>
  close(): Promise<void>
}

/** It ends at the end of the file, or once the handle is closed. */
export function webStream(handle: Handle, autoClose = false): ReadableStream<Uint8Array> {
  const finish = async () => void (autoClose && (await handle.close()))
  return new ReadableStream({
    type: 'bytes',
    autoAllocateChunkSize: 16384,
    cancel: finish,
    async pull(controller) {
      const request = controller.byobRequest as ReadableStreamBYOBRequest
      const bytesRead = handle.fd < 0 ? 0 : (await handle.read(request.view as ArrayBufferView)).bytesRead
      if (bytesRead === 0) await finish().then(() => controller.close())
      request.respond(bytesRead)
    },
  })
}
