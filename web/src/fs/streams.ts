import { Buffer } from 'buffer'
import { finished, Readable, Writable } from 'readable-stream'
import { badType, boolean, callable, integer, outOfRange } from '../checks.js'
import { abortError, coded, codeOf } from '../errors.js'
import '../stream-ticks.js'
import { deprecated, inContext, nextTask } from '../platform.js'
import { fdOf, nameOf, optionsOf, type Options } from './args.js'

type Done = (error?: Error | null) => void
type Closed = (error: Error | null) => void
type Counted = (error: Error | null, count: number) => void
type Position = number | undefined

/** What a stream calls: node:fs, the `fs` option, or the same over a FileHandle. */
export interface StreamCalls {
  open?(path: unknown, flags: unknown, mode: unknown, done: Counted): void
  close(fd: number, done: Done): void
  fsync(fd: number, done: Done): void
  read(fd: number, into: Uint8Array, offset: number, length: number, position: Position, done: Counted): void
  write?(fd: number, data: Uint8Array, offset: number, length: number, position: Position, done: Counted): void
  writev?(fd: number, data: Uint8Array[], position: Position, done: Counted): void
}

/** The method with which a FileHandle lends itself to a stream. */
export const lend = Symbol('lend')

const highWaterMark = 64 << 10
const longestStall = 5 // writes in a row that get nowhere

function usualOpen(this: object) {
  deprecated('DEP0135', `${this instanceof ReadStream ? 'Read' : 'Write'}Stream.prototype.open() is deprecated`)
}

type FileStream = ReadStream | WriteStream

/** The file under a stream. */
class Source {
  readonly fs: StreamCalls
  #aborted = false // before it began, so that it must not empty a file
  #busy = false
  #whenIdle?: (error: Error | null) => void

  /** Sets the properties that both kinds of stream have. */
  constructor(readonly stream: FileStream, fs: StreamCalls, path: unknown, options: Options, usualFlags: string) {
    const { fd, flags = usualFlags, mode = 0o666, start } = options
    this.fs = (options.fs as StreamCalls) || fs
    if (fd == null) {
      callable('options.fs.open', this.fs.open)
      Object.assign(stream, { fd: null, path: nameOf(path), flags, mode })
    } else if (typeof fd === 'number') {
      stream.fd = fdOf(fd)
    } else if (typeof fd === 'object' && lend in fd) {
      if (options.fs) throw coded('ERR_METHOD_NOT_IMPLEMENTED', 'The FileHandle with fs method is not implemented')
      const handle = fd as { fd: number; [lend](stream: FileStream): StreamCalls }
      stream.fd = fdOf(handle.fd)
      this.fs = handle[lend](stream)
    } else {
      throw badType('options.fd', 'of type number or an instance of FileHandle', fd)
    }
    if (options.autoClose ?? true) callable('options.fs.close', this.fs.close)
    stream.start = stream.pos = start === undefined ? undefined : integer('start', start)
  }

  /** Not left to the base class, which would destroy the stream before it has a source. */
  watchSignal(signal?: AbortSignal): void {
    if (!signal) return
    const abort = () => this.stream.destroy(abortError(signal))
    this.#aborted = signal.aborted
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort)
    this.stream.once('close', () => signal.removeEventListener('abort', abort))
  }

  /**
   * For a tick after done, readable-stream lets a new write pass those that wait. So done comes in
   * a task of its own, after whatever the events set off.
   */
  open(done: Done): void {
    const { stream } = this
    if (stream.fd !== null || this.#aborted) return done()
    if (stream.open !== usualOpen) return this.#openBySubclass(done)
    this.fs.open!(stream.path, stream.flags, stream.mode, (error, fd) => {
      if (error) return done(error)
      stream.fd = fd
      nextTask(inContext(() => done()))
      stream.emit('open', fd)
      stream.emit('ready')
    })
  }

  /** As graceful-fs does, it may have an open of its own, which sets fd and emits the event. */
  #openBySubclass(done: Done): void {
    const { stream } = this
    const { emit } = stream
    stream.emit = (event: string, ...args: unknown[]) => {
      if (event !== 'open' && event !== 'error') return Reflect.apply(emit, stream, [event, ...args])
      stream.emit = emit
      if (event === 'error') {
        done(args[0] as Error)
        return true
      }
      nextTask(inContext(() => done()))
      return Reflect.apply(emit, stream, [event, ...args])
    }
    stream.open()
  }

  /** Makes one read or write, which closing waits for. */
  transfer(start: (fd: number, done: Counted) => void, done: Counted): void {
    this.#busy = true
    start(this.stream.fd!, (error, count) => {
      this.#busy = false
      done(error, count)
      if (!this.#busy) this.#whenIdle?.(error)
    })
  }

  close(error: Error | null, flush: boolean, done: Closed): void {
    const { stream } = this
    if (this.#busy) {
      this.#whenIdle = (failure) => this.close(error ?? failure, flush, done)
    } else if (stream.fd === null) {
      done(error)
    } else if (flush) {
      this.fs.fsync(stream.fd, (failure) => this.close(error ?? failure ?? null, false, done))
    } else {
      this.fs.close(stream.fd, (failure) => done(failure ?? error))
      stream.fd = null
    }
  }
}

function settingsOf(options: Options) {
  const settings: Options = {}
  for (const key in options) settings[key] = options[key] // inherited ones count
  return { ...settings, highWaterMark: options.highWaterMark ?? highWaterMark, signal: undefined, autoDestroy: options.autoClose ?? true }
}

interface FileState {
  fd: number | null
  path?: unknown
  flags?: unknown
  mode?: unknown
  start?: number
  pos?: number
}

const source = Symbol('source')

function stateOf<State>(stream: FileStream, state: State): State & { autoDestroy: boolean } {
  if (!stream[source]) throw coded('ERR_INVALID_THIS', 'Value of "this" must be a file stream', TypeError)
  return state as State & { autoDestroy: boolean }
}

// Both classes start in init and have no #private fields, because subclasses in the style of ES5,
// such as graceful-fs makes, call their base as a function on an object that already exists.

export class ReadStream extends (Readable as unknown as new () => Readable & FileState) {
  declare bytesRead: number
  declare end: number
  declare open: () => void
  declare [source]: Source

  init(fs: StreamCalls, path: unknown, options: Options) {
    this[source] = new Source(this, fs, path, options, 'r')
    callable('options.fs.read', this[source].fs.read)
    const { end = Infinity } = options
    this.end = end === Infinity ? end : integer('end', end)
    if (this.start! > this.end) throw outOfRange('start', `<= "end" (here: ${this.end})`, this.start!)
    this.bytesRead = 0
    Reflect.apply(Readable, this, [settingsOf(options)])
  }

  get pending() { return this.fd === null }
  get autoClose() { return stateOf(this, this._readableState).autoDestroy }
  set autoClose(value) { stateOf(this, this._readableState).autoDestroy = value }

  _construct(done: Done) {
    this[source].open(done)
  }

  _read(size: number) {
    const wanted = Math.min(size, this.end + 1 - (this.pos ?? this.bytesRead))
    if (wanted <= 0) return void this.push(null)
    const data = Buffer.allocUnsafeSlow(wanted)
    this[source].transfer((fd, done) => this[source].fs.read(fd, data, 0, wanted, this.pos, done), (error, count) => {
      if (this.destroyed) return
      if (error) return void (this.autoClose ? this.destroy(error) : this.emit('error', error))
      if (this.pos !== undefined) this.pos += count
      this.bytesRead += count
      this.push(count === 0 ? null : count < wanted ? Buffer.from(data.subarray(0, count)) : data)
    })
  }

  _destroy(error: Error | null, done: Closed) {
    this[source].close(error, false, done)
  }

  close(callback?: Done) {
    if (typeof callback === 'function') finished(this as never, callback)
    this.destroy()
  }
}

export class WriteStream extends (Writable as unknown as new () => Writable & FileState) {
  declare bytesWritten: number
  declare flush: boolean
  declare open: () => void
  declare [source]: Source

  init(usual: StreamCalls, path: unknown, options: Options) {
    this[source] = new Source(this, usual, path, options, 'w')
    const { fs } = this[source]
    if (fs.write || !fs.writev) callable('options.fs.write', fs.write)
    if (fs.writev) callable('options.fs.writev', fs.writev)
    this.flush = boolean('options.flush', options.flush ?? false)
    if (options.flush != null) callable('options.fs.fsync', fs.fsync)
    this.bytesWritten = 0
    Reflect.apply(Writable, this, [{ ...settingsOf(options), decodeStrings: true }])
    if (options.encoding) this.setDefaultEncoding(options.encoding)
  }

  get pending() { return this.fd === null }
  get autoClose() { return stateOf(this, this._writableState).autoDestroy }
  set autoClose(value) { stateOf(this, this._writableState).autoDestroy = value }

  _construct(done: Done) {
    this[source].open(done)
  }

  _write(chunk: Uint8Array, _encoding: string, done: Done) {
    writeChunks(this, [chunk], done)
  }

  _writev(chunks: { chunk: Uint8Array }[], done: Done) {
    writeChunks(this, chunks.map(({ chunk }) => chunk), done)
  }

  _destroy(error: Error | null, done: Closed) {
    this[source].close(error, this.flush, done)
  }

  close(callback?: Done) {
    if (callback && this.closed) return nextTask(inContext(() => callback()))
    if (callback) this.on('close', callback)
    if (!this.autoClose) this.on('finish', () => this.destroy())
    this.end()
  }
}

Object.assign(ReadStream.prototype, { open: usualOpen })
Object.assign(WriteStream.prototype, { open: usualOpen, destroySoon: WriteStream.prototype.end })

/** Goes on after a short write, which the `fs` option may make. */
function writeChunks(stream: WriteStream, chunks: Uint8Array[], done: Done, stalls = 0): void {
  const { fs } = stream[source]
  const size = chunks.reduce((sum, chunk) => sum + chunk.length, 0)
  const whole = () => (chunks.length === 1 ? chunks[0] : Buffer.concat(chunks))
  function start(fd: number, written: Counted) {
    if (fs.writev && (chunks.length > 1 || !fs.write)) fs.writev(fd, chunks, stream.pos, written)
    else fs.write!(fd, whole(), 0, size, stream.pos, written)
  }
  stream[source].transfer(start, (error, written) => {
    if (error && codeOf(error) !== 'EAGAIN') return done(error)
    if (stream.destroyed) return done(coded('ERR_STREAM_DESTROYED', 'Cannot call write after a stream was destroyed'))
    const count = error ? 0 : written
    stream.bytesWritten += count
    if (stream.pos !== undefined) stream.pos += count
    if (count >= size) done()
    else if (count === 0 && stalls >= longestStall) done(coded('ERR_SYSTEM_ERROR', 'write failed'))
    else writeChunks(stream, [whole().subarray(count)], done, count === 0 ? stalls + 1 : 0)
  })
}

/** One of the classes as Node has it: a function that works with new, without it, and on an object of a subclass. */
export function streamMaker<Stream extends FileStream>(Kind: { new (): Stream; prototype: Stream }, fs: () => StreamCalls) {
  function make(this: unknown, path: unknown, given?: unknown): Stream {
    const stream: Stream = this instanceof Kind ? this : Object.create(Kind.prototype)
    const options = optionsOf(given)
    stream.init(fs(), path, options)
    stream[source].watchSignal(options.signal)
    return stream
  }
  return Object.assign(make, { prototype: Kind.prototype })
}
