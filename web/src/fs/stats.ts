import type { Buffer } from 'buffer'
import { constants } from './constants.js'

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK } = constants

/** A tree holds files, directories and symlinks only. */
abstract class Typed {
  protected abstract get type(): number
  isFile() { return this.type === S_IFREG }
  isDirectory() { return this.type === S_IFDIR }
  isSymbolicLink() { return this.type === S_IFLNK }
  isBlockDevice() { return false }
  isCharacterDevice() { return false }
  isFIFO() { return false }
  isSocket() { return false }
}

export class Dirent extends Typed {
  readonly #type: number
  path: string

  constructor(public name: string | Buffer, mode: number, public parentPath: string) {
    super()
    this.#type = mode & S_IFMT
    this.path = parentPath
  }

  protected get type() { return this.#type }
}

/** The bits of a mode that a Dirent is made of. */
export const typeOf = (entry: Dirent) => (entry.isDirectory() ? S_IFDIR : entry.isSymbolicLink() ? S_IFLNK : S_IFREG)

/** Its dates are made on demand, which halves the cost of a stat. atime reads as mtime, and birthtime as ctime. */
abstract class Dated<N extends number | bigint> extends Typed {
  declare dev: N
  declare mode: N
  declare nlink: N
  declare uid: N
  declare gid: N
  declare rdev: N
  declare blksize: N
  declare ino: N
  declare size: N
  declare blocks: N
  declare atimeMs: N
  declare mtimeMs: N
  declare ctimeMs: N
  declare birthtimeMs: N

  protected get type() { return Number(this.mode) & S_IFMT }
}

for (const name of ['atime', 'mtime', 'ctime', 'birthtime']) {
  const keep = (stats: object, value: unknown) => Object.defineProperty(stats, name, { value, enumerable: true, writable: true, configurable: true })
  Object.defineProperty(Dated.prototype, name, {
    get() { return Reflect.get(keep(this, new Date(Math.round(Number(this[`${name}Ms`])))), name) },
    set(value) { keep(this, value) },
  })
}

/** As engine/exchange.go lays them out: ino, mode, nlink, size, blocks, then mtime and ctime in seconds and nanoseconds. */
export type Fields = ArrayLike<number>

export class Stats extends Dated<number> {
  constructor(
    dev: number, mode: number, nlink: number, uid: number, gid: number, rdev: number, blksize: number, ino: number, size: number, blocks: number,
    atimeMs: number, mtimeMs: number, ctimeMs: number, birthtimeMs: number,
  ) {
    super()
    this.dev = dev
    this.mode = mode
    this.nlink = nlink
    this.uid = uid
    this.gid = gid
    this.rdev = rdev
    this.blksize = blksize
    this.ino = ino
    this.size = size
    this.blocks = blocks
    this.atimeMs = atimeMs
    this.mtimeMs = mtimeMs
    this.ctimeMs = ctimeMs
    this.birthtimeMs = birthtimeMs
  }
}

function plainStats(fields: Fields): Stats {
  const exists = fields[0] === 0 ? 0 : 1
  const mtimeMs = fields[5] * 1e3 + fields[6] / 1e6
  const ctimeMs = fields[7] * 1e3 + fields[8] / 1e6
  return new Stats(exists, fields[1], fields[2], 0, 0, 0, exists * 4096, fields[0], fields[3], fields[4], mtimeMs, mtimeMs, ctimeMs, ctimeMs)
}

export class BigIntStats extends Dated<bigint> {
  constructor(fields: Fields) {
    super()
    for (const [name, value] of Object.entries(plainStats(fields))) Reflect.set(this, name, BigInt(Math.floor(value)))
    for (const [name, at] of Object.entries({ atime: 5, mtime: 5, ctime: 7, birthtime: 7 })) {
      const nanoseconds = BigInt(fields[at]) * 1_000_000_000n + BigInt(fields[at + 1])
      Object.assign(this, { [`${name}Ms`]: nanoseconds / 1_000_000n, [`${name}Ns`]: nanoseconds })
    }
  }
}

export const statsOf = (fields: Fields, bigint?: unknown) => (bigint === true ? new BigIntStats(fields) : plainStats(fields))

export function statfsOf([bytes, maxBytes, used, files]: Iterable<number>, bigint?: unknown) {
  const free = Math.max(0, maxBytes - bytes) / 4096
  const fields = { type: 0, bsize: 4096, frsize: 4096, blocks: maxBytes / 4096, bfree: free, bavail: free, files, ffree: Math.max(0, files - used) }
  const convert = bigint === true ? BigInt : Number
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, convert(Math.floor(value))]))
}
