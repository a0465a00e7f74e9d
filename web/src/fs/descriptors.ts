// The synchronous calls on file descriptors.
import { Buffer } from 'buffer'
import type { Exports } from '../engine.js'
import { encode, fdOf, flagsOf, integer, maskedMode, modeOf, nameOf, optionsOf, secondsOf, viewOf, type Tree } from './args.js'
import { statsOf } from './stats.js'

interface Span {
  offset?: number
  length?: number
  position?: number | bigint | null
}

/** Reads both (offset, length, position) and ({ offset, length, position }). */
function spanOf(buffer: unknown, rest: unknown[], positionOf: (position: unknown) => number): [Uint8Array, number] {
  const view = viewOf('buffer', buffer)
  const span = (typeof rest[0] === 'object' && rest[0] ? rest[0] : { offset: rest[0], length: rest[1], position: rest[2] }) as Span
  const offset = integer('offset', span.offset ?? 0, 0, view.length)
  const length = integer('length', span.length ?? view.length - offset, 0, view.length - offset)
  return [view.subarray(offset, offset + length), positionOf(span.position)]
}

// Position -1 is the file's own. Only read refuses a bad one; the others take it for none.
const strictPosition = (position: unknown) => integer('position', typeof position === 'bigint' ? Number(position) : (position ?? -1), -1)
const laxPosition = (position: unknown) => (typeof position === 'bigint' || Number.isSafeInteger(position) ? Math.max(Number(position), -1) : -1)

export function descriptorCalls(tree: () => Tree) {
  function onFd(call: keyof Exports, syscall: string, fd: unknown, argument = 0): void {
    const { engine, id } = tree()
    engine.check(engine.enter(id)[call](fdOf(fd), argument), syscall)
  }

  function read(fd: unknown, into: Uint8Array, position: number): number {
    const { engine, id } = tree()
    let total = 0
    for (let got = 1; got > 0 && total < into.length; total += got) {
      got = engine.check(engine.enter(id).read(fdOf(fd), into.length - total, position < 0 ? -1 : position + total), 'read')
      into.set(engine.output(got), total)
    }
    return total
  }

  function write(fd: unknown, data: string | Uint8Array, position: number): number {
    const { engine, id } = tree()
    const go = engine.enter(id)
    return engine.check(engine.withData('', data, (_, size) => go.write(fdOf(fd), size, position)), 'write')
  }

  return {
    open(path: unknown, flags?: unknown, mode?: unknown): number {
      const { engine, id } = tree()
      const name = nameOf(path)
      return engine.check(engine.enter(id).open(engine.name(name), flagsOf(flags), maskedMode(mode, 0o666)), 'open', name)
    },

    close: (fd: unknown) => onFd('close', 'close', fd),
    fsync: (fd: unknown) => onFd('fsync', 'fsync', fd),
    fdatasync: (fd: unknown) => onFd('fsync', 'fdatasync', fd),
    fchmod: (fd: unknown, mode: unknown) => onFd('fchmod', 'fchmod', fd, modeOf(mode)),
    fchown: (fd: unknown) => onFd('fstat', 'fchown', fd),
    futimes: (fd: unknown, _atime: unknown, mtime: unknown) => onFd('futimes', 'futime', fd, secondsOf(mtime)),
    ftruncate: (fd: unknown, size: unknown = 0) => onFd('ftruncate', 'ftruncate', fd, Math.max(0, integer('len', size, -Infinity))),

    fstat(fd: unknown, options?: unknown) {
      onFd('fstat', 'fstat', fd)
      return statsOf(tree().engine.numbers, optionsOf(options).bigint)
    },

    read: (fd: unknown, buffer: unknown, ...rest: unknown[]) => read(fd, ...spanOf(buffer, rest, strictPosition)),

    write(fd: unknown, data: unknown, ...rest: unknown[]): number {
      if (typeof data !== 'string') return write(fd, ...spanOf(data, rest, laxPosition))
      return write(fd, encode(data, optionsOf(rest[1]).encoding), laxPosition(rest[0]))
    },

    readv(fd: unknown, buffers: unknown[], position?: unknown): number {
      const start = laxPosition(position)
      return buffers.reduce((total: number, buffer) => total + read(fd, viewOf('buffers', buffer), start < 0 ? -1 : start + total), 0)
    },

    writev: (fd: unknown, buffers: unknown[], position?: unknown) =>
      write(fd, Buffer.concat(buffers.map((buffer) => viewOf('buffers', buffer))), laxPosition(position)),
  }
}
