import { Buffer } from 'buffer'
import { EventEmitter } from 'events'
import { checkSignal, coded, EBADF, systemError } from '../errors.js'
import { optionsOf, type Options } from './args.js'
import { withPromise, type Call } from './async.js'
import { constants } from './constants.js'
import { copyAsync } from './copy.js'
import { glob } from './glob.js'
import { Lines, webStream } from './handle-readers.js'
import type { Calls } from './paths.js'
import { streamCalls } from './streams.js'

/** fs.read and filehandle.read may leave out the buffer, or give it among their options. */
export function readArguments(args: unknown[]): [buffer: unknown, ...rest: unknown[]] {
  if (ArrayBuffer.isView(args[0])) return args as [unknown]
  return [(args[0] as { buffer?: unknown } | undefined)?.buffer ?? Buffer.alloc(16384), args[0]]
}

export class FileHandle extends EventEmitter {
  readonly #fs: Calls
  readonly #writing = new Set<Promise<void>>()
  #streaming = false

  constructor(fs: Calls, public fd: number) {
    super()
    this.#fs = fs
  }

  #run<T>(syscall: string, call: (fs: Calls, fd: number) => T): Promise<T> {
    return withPromise(() => {
      if (this.fd < 0) throw systemError(EBADF, syscall)
      return call(this.#fs, this.fd)
    })()
  }

  stat(options?: unknown) { return this.#run('fstat', (fs, fd) => fs.fstat(fd, options)) }
  sync() { return this.#run('fsync', (fs, fd) => fs.fsync(fd)) }
  datasync() { return this.#run('fdatasync', (fs, fd) => fs.fdatasync(fd)) }
  truncate(size?: unknown) { return this.#run('ftruncate', (fs, fd) => fs.ftruncate(fd, size)) }
  chmod(mode: unknown) { return this.#run('fchmod', (fs, fd) => fs.fchmod(fd, mode)) }
  chown() { return this.#run('fchown', (fs, fd) => fs.fchown(fd)) }
  utimes(atime: unknown, mtime: unknown) { return this.#run('futimes', (fs, fd) => fs.futimes(fd, atime, mtime)) }
  readFile(options?: unknown) { return this.#run('readFile', (fs, fd) => fs.readFile(fd, options)) }
  appendFile(data: unknown, options?: unknown) { return this.writeFile(data, options) }
  createReadStream(options?: unknown) { return streamCalls(this.#fs).createReadStream(null, { ...optionsOf(options), fd: this }) }
  createWriteStream(options?: unknown) { return streamCalls(this.#fs).createWriteStream(null, { ...optionsOf(options), fd: this }) }
  readLines(options?: unknown) { return new Lines(this.createReadStream({ encoding: 'utf8', ...optionsOf(options) })) }

  readableWebStream(options?: unknown) {
    if (this.fd < 0 || this.#streaming) throw coded('ERR_INVALID_STATE', `Invalid state: The FileHandle is ${this.fd < 0 ? 'closed' : 'locked'}`)
    this.#streaming = true
    return webStream(this, optionsOf<{ autoClose: boolean }>(options).autoClose)
  }

  read(...args: unknown[]) {
    const [buffer, ...rest] = readArguments(args)
    return this.#run('read', (fs, fd) => ({ bytesRead: fs.read(fd, buffer, ...rest), buffer }))
  }

  write(buffer: unknown, ...rest: unknown[]) {
    return this.#run('write', (fs, fd) => ({ bytesWritten: fs.write(fd, buffer, ...rest), buffer }))
  }

  readv(buffers: unknown[], position?: unknown) {
    return this.#run('readv', (fs, fd) => ({ bytesRead: fs.readv(fd, buffers, position), buffers }))
  }

  writev(buffers: unknown[], position?: unknown) {
    return this.#run('writev', (fs, fd) => ({ bytesWritten: fs.writev(fd, buffers, position), buffers }))
  }

  async writeFile(data: unknown, given?: unknown): Promise<void> {
    const options = optionsOf(given)
    if (!isIterable(data)) return this.#run('writeFile', (fs, fd) => fs.writeFile(fd, data, options))
    const writing = this.#writeChunks(data, options)
    this.#writing.add(writing)
    await writing.finally(() => this.#writing.delete(writing))
  }

  async #writeChunks(data: AsyncIterable<unknown>, options: Options): Promise<void> {
    for await (const chunk of data) await this.#run('writeFile', (fs, fd) => fs.writeFile(fd, chunk, { ...options, flush: false }))
    if (options.flush) await this.sync()
  }

  async close(): Promise<void> {
    if (this.#writing.size > 0) await Promise.allSettled(this.#writing) // every other call is done when it returns
    const fd = this.fd
    if (fd < 0) return
    this.fd = -1
    this.#fs.close(fd)
    this.emit('close')
  }

  [Symbol.asyncDispose]() { return this.close() }
}

function isIterable(data: unknown): data is AsyncIterable<unknown> {
  return typeof data === 'object' && data !== null && !ArrayBuffer.isView(data) && (Symbol.asyncIterator in data || Symbol.iterator in data)
}

const plain = [
  'access', 'chmod', 'chown', 'copyFile', 'lchown', 'link', 'lstat', 'lutimes', 'mkdir', 'mkdtemp', 'readdir', 'readlink', 'realpath',
  'rename', 'rm', 'rmdir', 'stat', 'statfs', 'symlink', 'truncate', 'unlink', 'utimes',
] as const

export function createPromises(fs: Calls, opendir: Call, watch: Call) {
  const open = withPromise((path: unknown, flags?: unknown, mode?: unknown) => new FileHandle(fs, fs.open(path, flags, mode)))
  const readFile = withPromise(fs.readFile)

  function writer(whole: Calls['writeFile'], usual: string) {
    const atOnce = withPromise(whole)
    async function inChunks(path: unknown, data: unknown, given: unknown) {
      const options = optionsOf(given)
      checkSignal(options.signal)
      const handle = await open(path, options.flag || usual, options.mode)
      await handle.writeFile(data, options).finally(() => handle.close())
    }
    return (target: unknown, data: unknown, options?: unknown) =>
      target instanceof FileHandle ? target.writeFile(data, options) : (isIterable(data) ? inChunks : atOnce)(target, data, options)
  }

  return {
    ...Object.fromEntries(plain.map((name) => [name, withPromise(fs[name] as Call)])),
    constants,
    open,
    watch,
    opendir: withPromise(opendir),
    async *glob(patterns: unknown, options?: unknown) {
      for (const match of glob(fs, patterns, options)) yield await withPromise(() => match)()
    },
    cp: (from: unknown, to: unknown, options?: unknown) => copyAsync(fs, from, to, options),
    readFile: (target: unknown, options?: unknown) => (target instanceof FileHandle ? target.readFile(options) : readFile(target, options)),
    writeFile: writer(fs.writeFile, 'w'),
    appendFile: writer(fs.appendFile, 'a'),
  }
}
