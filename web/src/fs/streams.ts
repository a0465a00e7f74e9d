import { Buffer } from 'buffer'
import { finished, Readable, Writable, type ReadableOptions, type WritableOptions } from 'readable-stream'
import { abortError } from '../errors.js'
import { integer, nameOf, optionsOf } from './args.js'
import { withCallback, type Callback } from './async.js'
import type { Calls } from './paths.js'

/** A FileHandle, as far as a stream needs it. */
interface Owner {
  fd: number
  close(): Promise<void>
}

interface StreamOptions {
  flags: string | number
  fd: number | Owner | null
  start: number
  end: number
  autoClose: boolean
  highWaterMark: number
  defaultEncoding: string
}

type Done = (error: Error | null) => void

const highWaterMark = 64 << 10

/** The file under a stream. */
class Source {
  fd: number | null
  position?: number
  readonly path?: unknown
  readonly #owner?: Owner

  constructor(readonly fs: Calls, path: unknown, readonly options: ReturnType<typeof optionsOf<StreamOptions>>) {
    const { fd = null, start } = options
    if (fd === null) this.path = nameOf(path)
    if (typeof fd === 'object' && fd) this.#owner = fd
    this.fd = this.#owner?.fd ?? (fd as number | null)
    if (start !== undefined) this.position = integer('start', start)
  }

  /** Not left to the base class, which would destroy the stream before it has a source. */
  watchSignal(stream: Readable | Writable): void {
    const { signal } = this.options
    if (!signal) return
    const abort = () => stream.destroy(abortError(signal))
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort)
    stream.once('close', () => signal.removeEventListener('abort', abort))
  }

  open(stream: Readable | Writable, flags: string, done: Done): void {
    if (this.fd !== null || this.options.signal?.aborted) return done(null)
    withCallback(this.fs.open)(this.path, this.options.flags ?? flags, this.options.mode, ((error, fd) => {
      if (error) return done(error)
      this.fd = fd as number
      done(null)
      stream.emit('open', fd)
      stream.emit('ready')
    }) as Callback)
  }

  /** Reads or writes at the stream's position. */
  transfer(call: 'read' | 'write', data: Uint8Array, done: (error: Error | null, count: number) => void): void {
    withCallback(this.fs[call])(this.fd, data, 0, data.length, this.position, ((error, count = 0) => {
      if (this.position !== undefined) this.position += count as number
      done(error, count as number)
    }) as Callback)
  }

  close(error: Error | null, done: Done): void {
    const fd = this.fd
    this.fd = null
    if (fd === null) return done(error)
    if (this.#owner) this.#owner.close().then(() => done(error), done)
    else withCallback(this.fs.close)(fd, (failure: Error | null) => done(error ?? failure))
  }
}

function settingsOf({ options }: Source) {
  return { ...options, highWaterMark: options.highWaterMark ?? highWaterMark, signal: undefined, autoDestroy: options.autoClose ?? true }
}

export class ReadStream extends Readable {
  bytesRead = 0
  readonly start?: number
  readonly end: number
  readonly #source: Source

  constructor(fs: Calls, path: unknown, options?: unknown) {
    const source = new Source(fs, path, optionsOf(options))
    const { start, end = Infinity } = source.options
    if (end !== Infinity) integer('end', end, start ?? 0)
    super(settingsOf(source) as ReadableOptions)
    this.#source = source
    source.watchSignal(this)
    this.start = start
    this.end = end
  }

  get fd() { return this.#source.fd }
  get path() { return this.#source.path }
  get pending() { return this.fd === null }

  _construct(done: Done) {
    this.#source.open(this, 'r', done)
  }

  _read(size: number) {
    const wanted = Math.min(size, this.end + 1 - (this.start ?? 0) - this.bytesRead)
    if (wanted <= 0) return void this.push(null)
    const data = Buffer.allocUnsafeSlow(wanted)
    this.#source.transfer('read', data, (error, count) => {
      if (error) return void (this.#source.options.autoClose === false ? this.emit('error', error) : this.destroy(error))
      this.bytesRead += count
      this.push(count === 0 ? null : count < wanted ? Buffer.from(data.subarray(0, count)) : data)
    })
  }

  _destroy(error: Error | null, done: Done) {
    this.#source.close(error, done)
  }

  close(callback?: (error?: Error | null) => void) {
    if (callback) finished(this as never, callback)
    this.destroy()
  }
}

export class WriteStream extends Writable {
  bytesWritten = 0
  readonly #source: Source

  constructor(fs: Calls, path: unknown, options?: unknown) {
    const source = new Source(fs, path, optionsOf(options))
    const { encoding, defaultEncoding = 'utf8' } = source.options
    super({ ...settingsOf(source), decodeStrings: true, defaultEncoding: encoding ?? defaultEncoding } as WritableOptions)
    this.#source = source
    source.watchSignal(this)
  }

  get fd() { return this.#source.fd }
  get path() { return this.#source.path }
  get pending() { return this.fd === null }

  _construct(done: Done) {
    this.#source.open(this, 'w', done)
  }

  _write(data: Uint8Array, _encoding: string, done: Done) {
    this.#source.transfer('write', data, (error, count) => {
      this.bytesWritten += count
      done(error)
    })
  }

  _writev(chunks: { chunk: Uint8Array }[], done: Done) {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), 'buffer', done)
  }

  _final(done: Done) {
    if (this.#source.options.flush) withCallback(this.#source.fs.fsync)(this.fd, done)
    else done(null)
  }

  _destroy(error: Error | null, done: Done) {
    this.#source.close(error, done)
  }

  close(callback?: (error?: Error | null) => void) {
    if (callback) finished(this as never, () => callback())
    this.once('finish', () => this.destroy()).end()
  }

  destroySoon() {
    this.end()
  }
}

/** The classes as Node has them, which take no tree, and their factories. */
export function streamCalls(fs: Calls) {
  return {
    ReadStream: Object.assign(ReadStream.bind(null, fs), { prototype: ReadStream.prototype }),
    WriteStream: Object.assign(WriteStream.bind(null, fs), { prototype: WriteStream.prototype }),
    createReadStream: (path: unknown, options?: unknown) => new ReadStream(fs, path, options),
    createWriteStream: (path: unknown, options?: unknown) => new WriteStream(fs, path, options),
  }
}
