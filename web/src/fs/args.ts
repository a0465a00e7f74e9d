// Node's rules for the arguments of node:fs.
import { Buffer } from 'buffer'
import { abortSignal, badType, badValue, boolean, integer, maxInt32, maxUint32, object } from '../checks.js'
import { utf8, type Engine, type Name } from '../engine.js'
import { coded } from '../errors.js'
import { constants } from './constants.js'

/** One of an engine's trees: the session's, or a snapshot. */
export interface Tree {
  engine: Engine
  id: number
  umask: number
}

export const treeOf = (engine: Engine, id: number): Tree => ({ engine, id, umask: 0o022 })

/** The options of all of node:fs. Each function checks those that it knows. */
export interface Options {
  encoding?: string | null
  signal?: AbortSignal
  [other: string]: unknown
}

const noOptions = Object.freeze({})

/** As in Node, a URL may be of another implementation. */
function isURL(value: unknown): value is URL {
  const { href, protocol, auth, path } = Object(value)
  return Boolean(href && protocol) && auth === undefined && path === undefined
}

function pathOfURL(url: URL): string {
  if (url.protocol !== 'file:') throw coded('ERR_INVALID_URL_SCHEME', 'The URL must be of scheme file', TypeError)
  if (url.hostname !== '') throw coded('ERR_INVALID_FILE_URL_HOST', 'File URL host must be "localhost" or empty on linux', TypeError)
  if (/%2f/i.test(url.pathname)) throw coded('ERR_INVALID_FILE_URL_PATH', 'File URL path must not include encoded / characters', TypeError)
  return decodeURIComponent(url.pathname)
}

export function nameOf(path: unknown, argument = 'path'): Name {
  if (typeof path === 'string') {
    if (!path.includes('\0')) return path
  } else if (path instanceof Uint8Array) {
    if (!path.includes(0)) return Buffer.from(path.buffer, path.byteOffset, path.length)
  } else if (isURL(path)) {
    return nameOf(pathOfURL(path), argument)
  } else {
    throw badType(argument, 'of type string or an instance of Buffer or URL', path)
  }
  throw badValue(argument, 'must be a string, Uint8Array, or URL without null bytes', path)
}

export const textOf = (path: unknown, argument?: string): string => String(nameOf(path, argument))

/** Reads the options of a call that may be given just an encoding. */
export function optionsOf(options: unknown): Options {
  if (options == null || typeof options === 'function') return noOptions
  if (typeof options === 'string') return optionsOf({ encoding: options })
  if (typeof options !== 'object') throw badType('options', 'one of type string or object', options)
  const { encoding, signal } = options as Options
  if (encoding && encoding !== 'buffer' && !Buffer.isEncoding(encoding)) throw badValue('encoding', 'is invalid encoding', encoding)
  abortSignal('options.signal', signal)
  return options as Options
}

/** What Node's own JavaScript refuses, as opposed to the kernel. Its errno is positive. */
export function refusal(code: string, errno: number, syscall: string, path: string, message: string): Error {
  return Object.assign(coded(`ERR_FS_${code}`, message), { name: 'SystemError', errno, syscall, path })
}

export const fdOf = (fd: unknown) => integer('fd', fd, 0, maxInt32)

export function modeOf(mode: unknown, argument = 'mode'): number {
  if (typeof mode === 'string' && !/^[0-7]+$/.test(mode)) throw badValue(argument, 'must be a 32-bit unsigned integer or an octal string', mode)
  return integer(argument, typeof mode === 'string' ? parseInt(mode, 8) : mode, 0, maxUint32) & 0o7777
}

/** The mode of access and of copyFile: three bits. */
export function modeBitsOf(mode: unknown): number {
  if (typeof mode === 'number' && Number.isFinite(mode)) return integer('mode', Math.trunc(mode), 0, 7)
  return integer('mode', mode ?? 0, 0, 7)
}

/** The options of rm and rmdir. Nothing here fails for a while only, so no retry is ever due. */
export function removalOptions(given: unknown = {}) {
  const options = { recursive: false, force: false, retryDelay: 100, maxRetries: 0, ...object('options', given) }
  boolean('options.recursive', options.recursive)
  integer('options.retryDelay', options.retryDelay, 0, maxInt32)
  integer('options.maxRetries', options.maxRetries, 0, maxUint32)
  return options
}

export function mkdirOptions(given: unknown) {
  if (typeof given === 'number' || typeof given === 'string') return { recursive: false, mode: modeOf(given) }
  const { recursive = false, mode = 0o777 } = (given || {}) as Options
  return { recursive: boolean('options.recursive', recursive), mode: modeOf(mode, 'options.mode') }
}

export function checkOwner(uid: unknown, gid: unknown): void {
  integer('uid', uid, -1, maxUint32)
  integer('gid', gid, -1, maxUint32)
}

export const lengthOf = (length: unknown = 0) => Math.max(0, integer('len', length, Number.MIN_SAFE_INTEGER))

export function flagsOf(flags: unknown): number {
  if (typeof flags === 'number') return integer('flags', flags, -maxInt32 - 1, maxInt32)
  const text = flags ?? 'r'
  if (typeof text !== 'string' || !/^(r|rs|sr|w|wx|xw|a|ax|xa|as|sa)\+?$/.test(text)) throw badValue('flags', 'is invalid', flags)
  const { O_RDWR, O_WRONLY, O_CREAT, O_TRUNC, O_APPEND, O_EXCL, O_SYNC } = constants
  const bits: Record<string, number> = { w: O_CREAT | O_TRUNC, a: O_CREAT | O_APPEND, x: O_EXCL, s: O_SYNC }
  const access = text.includes('+') ? O_RDWR : text.includes('r') ? 0 : O_WRONLY
  return [...text].reduce((all, letter) => all | (bits[letter] ?? 0), access)
}

export function secondsOf(time: unknown, argument = 'time'): number {
  const seconds = time instanceof Date ? time.getTime() / 1000 : typeof time === 'string' ? Number(time) : time
  if (typeof seconds !== 'number' || !Number.isFinite(seconds)) throw badType(argument, 'an instance of Date or an Time in seconds', time)
  return typeof time === 'number' && time < 0 ? Date.now() / 1000 : seconds
}

/** Checks both times, and returns the one that a tree keeps. */
export function mtimeOf(atime: unknown, mtime: unknown): number {
  secondsOf(atime, 'atime')
  return secondsOf(mtime, 'mtime')
}

const isUtf8 = (encoding?: string | null) => !encoding || encoding === 'utf8' || encoding === 'utf-8'

export function viewOf(argument: string, data: unknown, wanted = 'an instance of Buffer, TypedArray, or DataView'): Uint8Array {
  if (data instanceof Uint8Array) return data
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
  throw badType(argument, wanted, data)
}

/** Data as the engine takes it: bytes, or a string that stands for its UTF-8. */
export function encode(argument: string, data: unknown, encoding?: string | null): string | Uint8Array {
  if (typeof data !== 'string') return viewOf(argument, data, 'of type string or an instance of Buffer, TypedArray, or DataView')
  return isUtf8(encoding) ? data : Buffer.from(data, encoding as BufferEncoding)
}

/** A copy of bytes, as a Buffer unless there is an encoding. */
export function decode(bytes: Uint8Array, encoding?: string | null): string | Buffer {
  if (encoding && isUtf8(encoding)) return utf8.decode(bytes)
  const copy = Buffer.allocUnsafe(bytes.length)
  copy.set(bytes)
  return encoding && encoding !== 'buffer' ? copy.toString(encoding as BufferEncoding) : copy
}

export const decodeName = (bytes: Uint8Array, { encoding }: Options) => decode(bytes, encoding || 'utf8')
