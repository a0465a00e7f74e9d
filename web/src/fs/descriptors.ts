// The synchronous calls on file descriptors.
import { Buffer } from 'buffer'
import { badType, badValue, integer, maxInt32, object, outOfRange } from '../checks.js'
import type { Exports } from '../engine.js'
import { ENOTSUP, systemError } from '../errors.js'
import { checkOwner, encode, fdOf, flagsOf, lengthOf, modeOf, mtimeOf, nameOf, viewOf, type Options, type Tree } from './args.js'
import { answerAfter } from './async.js'
import { constants } from './constants.js'
import { statsOf } from './stats.js'

interface Span {
  offset?: unknown
  length?: unknown
  position?: unknown
}

/** The position of a call that uses, and moves, the file's own. */
const own = -1

const largestWrite = 4 << 20 // as in engine/file.go

function cannotWait(syscall: string): Error {
  const error = systemError(ENOTSUP, syscall)
  error.message += " (a synchronous call cannot wait for the session's sink; use the callback or promise form of fsync)"
  return error
}

/** Reads both (offset, length, position) and ({ offset, length, position }). */
function spanOf([offset, length, position]: unknown[]): Span {
  return typeof offset === 'object' && offset !== null ? offset : { offset, length, position }
}

function part(view: Uint8Array, offset: number, length: number): Uint8Array {
  if (length < 0) throw outOfRange('length', '>= 0', length)
  if (offset + length > view.length) throw outOfRange('length', `<= ${view.length - offset}`, length)
  return view.subarray(offset, offset + integer('length', length, 0, maxInt32))
}

function readPosition(position: unknown, length: number): number {
  if (position == null) return own
  if (typeof position === 'number') return integer('position', position, own)
  if (typeof position !== 'bigint') throw badType('position', 'of type bigint or integer', position)
  const last = 2n ** 63n - 1n - BigInt(length)
  if (position < own || position > last) throw outOfRange('position', `>= -1 && <= ${last}`, position)
  return Math.min(Number(position), Number.MAX_SAFE_INTEGER)
}

/** Only read refuses a bad position; the others take it for none. */
const laxPosition = (position: unknown) => (typeof position === 'bigint' || Number.isSafeInteger(position) ? Math.max(Number(position), own) : own)

function viewsOf(buffers: unknown): Uint8Array[] {
  if (!Array.isArray(buffers) || !buffers.every(ArrayBuffer.isView)) throw badType('buffers', 'an ArrayBufferView[]', buffers)
  return buffers.map((buffer) => viewOf('buffers', buffer))
}

export function descriptorCalls(tree: () => Tree) {
  function onFd(call: keyof Exports, syscall: string, fd: unknown, argument = 0): void {
    const { engine, id } = tree()
    engine.check(engine.enter(id)[call](fdOf(fd), argument), syscall)
  }

  function readInto(fd: number, into: Uint8Array, position: number): number {
    const { engine, id } = tree()
    let total = 0
    while (total < into.length) {
      const got = engine.check(engine.enter(id).read(fd, into.length - total, position === own ? own : position + total), 'read')
      if (got === 0) break
      into.set(engine.output(got), total)
      total += got
    }
    return total
  }

  function writeAll(fd: unknown, data: string | Uint8Array, position: number): number {
    if (data.length > (typeof data === 'string' ? largestWrite / 3 : largestWrite)) return writeInPieces(fd, data, position)
    const { engine, id } = tree()
    const go = engine.enter(id)
    return engine.check(engine.withData('', data, (_, size) => go.write(fdOf(fd), size, position)), 'write')
  }

  function writeInPieces(fd: unknown, data: string | Uint8Array, position: number): number {
    const bytes = typeof data === 'string' ? Buffer.from(data) : data
    for (let at = 0; at < bytes.length; at += largestWrite) writeAll(fd, bytes.subarray(at, at + largestWrite), position === own ? own : position + at)
    return bytes.length
  }

  /** A sink of the caller's own takes its time, so then only a callback or a promise can tell that it is done. */
  function sync(syscall: string, fd: unknown): void {
    const { engine } = tree()
    if (!engine.flushWaits) return onFd('fsync', syscall, fd)
    onFd('fstat', syscall, fd)
    if (!answerAfter(() => engine.request('flush'))) throw cannotWait(syscall)
  }

  return {
    open(path: unknown, flags?: unknown, mode?: unknown): number {
      const { engine, id, umask } = tree()
      const name = nameOf(path)
      const bits = flagsOf(flags)
      if (engine.flushWaits && bits & constants.O_DSYNC) throw cannotWait('open')
      return engine.check(engine.enter(id).open(engine.name(name), bits, modeOf(mode ?? 0o666) & ~umask), 'open', name)
    },

    close: (fd: unknown) => onFd('close', 'close', fd),
    fsync: (fd: unknown) => sync('fsync', fd),
    fdatasync: (fd: unknown) => sync('fdatasync', fd),
    fchmod: (fd: unknown, mode: unknown) => onFd('fchmod', 'fchmod', fd, modeOf(mode)),
    futimes: (fd: unknown, atime: unknown, mtime: unknown) => onFd('futimes', 'futime', fd, mtimeOf(atime, mtime)),
    ftruncate: (fd: unknown, length?: unknown) => onFd('ftruncate', 'ftruncate', fd, lengthOf(length)),

    fchown(fd: unknown, uid: unknown, gid: unknown): void {
      checkOwner(uid, gid)
      onFd('fstat', 'fchown', fd)
    },

    fstat(fd: unknown, options?: unknown) {
      onFd('fstat', 'fstat', fd)
      return statsOf(tree().engine.numbers, (options as Options | undefined)?.bigint)
    },

    read(fd: unknown, buffer: unknown, ...rest: unknown[]): number {
      const view = viewOf('buffer', buffer)
      if (rest.length === 1 && rest[0] != null) object('options', rest[0])
      const span = spanOf(rest)
      const offset = integer('offset', span.offset ?? 0)
      const length = span.length == null ? view.length - offset : Number(span.length) | 0
      const position = readPosition(span.position, length)
      if (length === 0) return 0
      if (view.length === 0) throw badValue('buffer', 'is empty and cannot be written', buffer)
      return readInto(fdOf(fd), part(view, offset, length), position)
    },

    write(fd: unknown, data: unknown, ...rest: unknown[]): number {
      if (!ArrayBuffer.isView(data)) {
        const encoding = Buffer.isEncoding(rest[1] as string) ? (rest[1] as string) : 'utf8' // Node takes anything else for UTF-8
        const bytes = encode('buffer', data, encoding)
        if (encoding === 'hex' && (data as string).length % 2 === 1) throw badValue('encoding', `is invalid for data of length ${(data as string).length}`, encoding)
        return writeAll(fd, bytes, laxPosition(rest[0]))
      }
      const view = viewOf('buffer', data)
      const span = spanOf(rest)
      const offset = integer('offset', span.offset ?? 0)
      if (offset > view.length) throw outOfRange('offset', `<= ${view.length}`, offset)
      const length = typeof span.length === 'number' ? span.length : view.length - offset
      return writeAll(fd, part(view, offset, length), laxPosition(span.position))
    },

    readv(fd: unknown, buffers: unknown, position?: unknown): number {
      const views = viewsOf(buffers)
      const number = fdOf(fd)
      const start = laxPosition(position)
      return views.reduce((total, view) => total + readInto(number, view, start === own ? own : start + total), 0)
    },

    writev(fd: unknown, buffers: unknown, position?: unknown): number {
      const views = viewsOf(buffers)
      return views.length === 0 ? 0 : writeAll(fd, Buffer.concat(views), laxPosition(position))
    },
  }
}
