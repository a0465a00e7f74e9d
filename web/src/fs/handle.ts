import { Buffer } from 'buffer'
import { EventEmitter } from 'events'
import { boolean, object } from '../checks.js'
import { checkSignal, coded } from '../errors.js'
import { nextTask } from '../platform.js'
import { optionsOf, type Options } from './args.js'
import { abortablePromise, withPromise } from './async.js'
import { Lines, webStream } from './handle-readers.js'
import type { Calls } from './paths.js'
import { lend, ReadStream, streamMaker, WriteStream, type StreamCalls } from './streams.js'

/** fs.read and filehandle.read may leave out the buffer, or give it among their options. */
export function readArguments(args: unknown[]): [buffer: unknown, ...rest: unknown[]] {
  if (ArrayBuffer.isView(args[0]) || args.slice(1).some((argument) => argument !== undefined)) return args as [unknown]
  const options = object<{ buffer?: unknown }>('options', args[0] ?? {})
  const { buffer = Buffer.alloc(16384) } = options
  return [buffer, options]
}

export function isIterable(data: unknown): data is AsyncIterable<unknown> {
  return typeof data === 'object' && data !== null && !ArrayBuffer.isView(data) && (Symbol.asyncIterator in data || Symbol.iterator in data)
}

const noCalls = () => undefined as never // a handle lends its own

export class FileHandle extends EventEmitter {
  readonly #fs: Calls
  /** Streams and iterated writes, which closing waits for. Every other call is done when it returns. */
  readonly #users = new Set<Promise<unknown>>()
  #fd: number
  #closing?: Promise<void>
  #streaming = false

  constructor(fs: Calls, fd: number) {
    super()
    this.#fs = fs
    this.#fd = fd
  }

  get fd(): number {
    return this.#fd
  }

  #open(syscall: string): number {
    if (this.#fd < 0) throw Object.assign(coded('EBADF', 'file closed'), { syscall })
    return this.fd
  }

  #run<T>(syscall: string, call: (fs: Calls, fd: number) => T, options?: unknown): Promise<T> {
    return abortablePromise((_options: unknown) => call(this.#fs, this.#open(syscall)))(options)
  }

  stat(options?: unknown) { return this.#run('fstat', (fs, fd) => fs.fstat(fd, options), options) }
  sync() { return this.#run('fsync', (fs, fd) => fs.fsync(fd)) }
  datasync() { return this.#run('fdatasync', (fs, fd) => fs.fdatasync(fd)) }
  truncate(size?: unknown) { return this.#run('ftruncate', (fs, fd) => fs.ftruncate(fd, size)) }
  chmod(mode: unknown) { return this.#run('fchmod', (fs, fd) => fs.fchmod(fd, mode)) }
  chown(uid: unknown, gid: unknown) { return this.#run('fchown', (fs, fd) => fs.fchown(fd, uid, gid)) }
  utimes(atime: unknown, mtime: unknown) { return this.#run('futimes', (fs, fd) => fs.futimes(fd, atime, mtime)) }
  readFile(options?: unknown) { return this.#run('readFile', (fs, fd) => fs.readFile(fd, options), options) }
  appendFile(data: unknown, options?: unknown) { return this.writeFile(data, options) }
  createReadStream(options?: object) { return streamMaker(ReadStream, noCalls)(null, { ...options, fd: this }) }
  createWriteStream(options?: object) { return streamMaker(WriteStream, noCalls)(null, { ...options, fd: this }) }
  readLines(options?: object) { return new Lines(this.createReadStream({ encoding: 'utf8', ...options })) }

  readableWebStream(options: unknown = {}) {
    const state = this.#fd < 0 ? 'closed' : this.#closing ? 'closing' : this.#streaming ? 'locked' : undefined
    if (state) throw coded('ERR_INVALID_STATE', `Invalid state: The FileHandle is ${state}`)
    const { autoClose = false } = object('options', options)
    const stream = webStream(this, boolean('options.autoClose', autoClose))
    this.#streaming = true
    return stream
  }

  read(...args: unknown[]) {
    return this.#run('read', (fs, fd) => {
      const [buffer, ...rest] = readArguments(ArrayBuffer.isView(args[0]) ? args : [args[0]])
      return { __proto__: null, bytesRead: fs.read(fd, buffer, ...rest, undefined), buffer }
    })
  }

  write(buffer: unknown, ...rest: unknown[]) {
    return this.#run('write', (fs, fd) => ({ __proto__: null, bytesWritten: fs.write(fd, buffer, ...rest), buffer }))
  }

  readv(buffers: unknown[], position?: unknown) {
    return this.#run('readv', (fs, fd) => ({ __proto__: null, bytesRead: fs.readv(fd, buffers, position), buffers }))
  }

  writev(buffers: unknown[], position?: unknown) {
    return this.#run('writev', (fs, fd) => ({ __proto__: null, bytesWritten: fs.writev(fd, buffers, position), buffers }))
  }

  async writeFile(data: unknown, given?: unknown): Promise<void> {
    const options = optionsOf(given)
    if (!isIterable(data)) return this.#run('writeFile', (fs, fd) => fs.writeFile(fd, data, options), options)
    const writing = this.#writeChunks(data, options)
    this.#users.add(writing)
    await writing.finally(() => this.#users.delete(writing))
  }

  async #writeChunks(data: AsyncIterable<unknown>, { encoding, signal, flush }: Options): Promise<void> {
    const durable = boolean('options.flush', flush ?? false)
    checkSignal(signal)
    for await (const chunk of data) {
      const piece = typeof chunk === 'string' || ArrayBuffer.isView(chunk) ? chunk : Buffer.from(chunk as number[])
      await this.writeFile(piece, { encoding, signal })
    }
    await this.#run('writeFile', (fs, fd) => durable && fs.fsync(fd), { signal })
  }

  /** Closing either of the handle and its stream closes the other, once the stream has written what it holds. */
  [lend](stream: ReadStream | WriteStream): StreamCalls {
    let release!: () => void
    this.#users.add(new Promise<void>((resolve) => (release = resolve)))
    this.once('close', () => stream.close())
    // Each answer gets a task, as with node:fs, so that what a listener throws is not taken for a failed call.
    const answer = <T>(result: Promise<T>, done: (error: Error | null, value: T) => void) =>
      void result.then((value) => nextTask(() => done(null, value)), (error) => nextTask(() => done(error, undefined as T)))
    return {
      read: (_fd, into, offset, length, at, done) => answer(this.read(into, offset, length, at).then(({ bytesRead }) => bytesRead), done),
      write: (_fd, data, offset, length, at, done) => answer(this.write(data, offset, length, at).then(({ bytesWritten }) => bytesWritten), done),
      fsync: (_fd, done) => answer(this.sync(), done),
      close: (_fd, done) => {
        release()
        answer(this.close(), done)
      },
    }
  }

  close = (): Promise<void> => {
    if (this.#closing) return this.#closing
    const close = withPromise(() => {
      const fd = this.#fd
      this.#fd = -1
      this.#fs.close(fd)
    })
    this.#closing = this.#users.size === 0 ? close() : Promise.allSettled(this.#users).then(close)
    this.emit('close')
    return this.#closing
  };

  [Symbol.asyncDispose]() { return this.close() }
}
