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

const missing = new Float64Array(9)

export class Stats extends Dated<number> {
  constructor(fields: Fields = missing) {
    super()
    const exists = fields[0] === 0 ? 0 : 1
    this.dev = exists
    this.mode = fields[1]
    this.nlink = fields[2]
    this.uid = this.gid = this.rdev = 0
    this.blksize = exists * 4096
    this.ino = fields[0]
    this.size = fields[3]
    this.blocks = fields[4]
    this.atimeMs = this.mtimeMs = fields[5] * 1e3 + fields[6] / 1e6
    this.birthtimeMs = this.ctimeMs = fields[7] * 1e3 + fields[8] / 1e6
  }
}

export class BigIntStats extends Dated<bigint> {
  constructor(fields: Fields) {
    super()
    for (const [name, value] of Object.entries(new Stats(fields))) Reflect.set(this, name, BigInt(Math.floor(value)))
    for (const [name, at] of Object.entries({ atime: 5, mtime: 5, ctime: 7, birthtime: 7 })) {
      const nanoseconds = BigInt(fields[at]) * 1_000_000_000n + BigInt(fields[at + 1])
      Object.assign(this, { [`${name}Ms`]: nanoseconds / 1_000_000n, [`${name}Ns`]: nanoseconds })
    }
  }
}

export const statsOf = (fields: Fields, bigint?: unknown) => (bigint === true ? new BigIntStats(fields) : new Stats(fields))
