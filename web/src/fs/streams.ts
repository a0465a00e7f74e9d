import { Buffer } from 'buffer'
import { finished, Readable, Writable } from 'readable-stream'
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

// Both classes start in init and have no #private fields, because subclasses in the style of ES5,
// such as graceful-fs makes, call their base as a function on an object that already exists.

export class ReadStream extends Readable {
  declare bytesRead: number
  declare start?: number
  declare end: number
  declare private source: Source

  init(source: Source) {
    const { start, end = Infinity } = source.options
    if (end !== Infinity) integer('end', end, start ?? 0)
    Reflect.apply(Readable, this, [settingsOf(source)])
    Object.assign(this, { source, start, end, bytesRead: 0 })
  }

  get fd() { return this.source.fd }
  get path() { return this.source.path }
  get pending() { return this.fd === null }

  _construct(done: Done) {
    this.source.open(this, 'r', done)
  }

  _read(size: number) {
    const wanted = Math.min(size, this.end + 1 - (this.start ?? 0) - this.bytesRead)
    if (wanted <= 0) return void this.push(null)
    const data = Buffer.allocUnsafeSlow(wanted)
    this.source.transfer('read', data, (error, count) => {
      if (error) return void (this.source.options.autoClose === false ? this.emit('error', error) : this.destroy(error))
      this.bytesRead += count
      this.push(count === 0 ? null : count < wanted ? Buffer.from(data.subarray(0, count)) : data)
    })
  }

  _destroy(error: Error | null, done: Done) {
    this.source.close(error, done)
  }

  close(callback?: (error?: Error | null) => void) {
    if (callback) finished(this as never, callback)
    this.destroy()
  }
}

export class WriteStream extends Writable {
  declare bytesWritten: number
  declare private source: Source

  init(source: Source) {
    const { encoding, defaultEncoding = 'utf8' } = source.options
    Reflect.apply(Writable, this, [{ ...settingsOf(source), decodeStrings: true, defaultEncoding: encoding ?? defaultEncoding }])
    Object.assign(this, { source, bytesWritten: 0 })
  }

  get fd() { return this.source.fd }
  get path() { return this.source.path }
  get pending() { return this.fd === null }

  _construct(done: Done) {
    this.source.open(this, 'w', done)
  }

  _write(data: Uint8Array, _encoding: string, done: Done) {
    this.source.transfer('write', data, (error, count) => {
      this.bytesWritten += count
      done(error)
    })
  }

  _writev(chunks: { chunk: Uint8Array }[], done: Done) {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), 'buffer', done)
  }

  _final(done: Done) {
    if (this.source.options.flush) withCallback(this.source.fs.fsync)(this.fd, done)
    else done(null)
  }

  _destroy(error: Error | null, done: Done) {
    this.source.close(error, done)
  }

  close(callback?: (error?: Error | null) => void) {
    if (callback) finished(this as never, () => callback())
    this.once('finish', () => this.destroy()).end()
  }

  destroySoon() {
    this.end()
  }
}

/** One of the classes as Node has it: a function that works with new, without it, and on an object of a subclass. */
function bound<Stream extends ReadStream | WriteStream>(fs: Calls, Kind: { new (): Stream; prototype: Stream }) {
  function make(this: unknown, path: unknown, options?: unknown): Stream {
    const stream: Stream = this instanceof Kind ? this : Object.create(Kind.prototype)
    const source = new Source(fs, path, optionsOf(options))
    stream.init(source)
    source.watchSignal(stream)
    return stream
  }
  return Object.assign(make, { prototype: Kind.prototype })
}

export function streamCalls(fs: Calls) {
  const [reader, writer] = [bound(fs, ReadStream), bound(fs, WriteStream)]
  return { ReadStream: reader, WriteStream: writer, createReadStream: reader, createWriteStream: writer }
}
