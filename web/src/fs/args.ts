// Node's rules for arguments.
import { Buffer } from 'buffer'
import { utf8, type Engine, type Name } from '../engine.js'
import { badType, badValue, coded } from '../errors.js'
import { constants } from './constants.js'

/** One of an engine's trees: the session's, or a snapshot. */
export interface Tree {
  engine: Engine
  id: number
}

/** The options of all of node:fs. Each function reads those that it knows. */
export interface Options {
  encoding?: string | null
  flag?: string | number
  mode?: string | number
  signal?: AbortSignal
  flush?: boolean
  bigint?: boolean
  recursive?: boolean
  force?: boolean
  throwIfNoEntry?: boolean
  withFileTypes?: boolean
  persistent?: boolean
  interval?: number
}

const umask = 0o022
const noOptions = Object.freeze({})

export function nameOf(path: unknown): Name {
  if (typeof path === 'string') return path
  if (path instanceof Uint8Array) return Buffer.from(path.buffer, path.byteOffset, path.length)
  if (!(path instanceof URL)) throw badType('path', 'of type string or an instance of Buffer or URL', path)
  if (path.protocol !== 'file:') throw coded('ERR_INVALID_URL_SCHEME', 'The URL must be of scheme file', TypeError)
  if (/%2f/i.test(path.pathname)) throw coded('ERR_INVALID_FILE_URL_PATH', 'File URL path must not include encoded / characters', TypeError)
  return decodeURIComponent(path.pathname)
}

export const textOf = (path: unknown): string => String(nameOf(path))

export function optionsOf<T = Options>(options: unknown): Partial<T> & Options {
  if (options == null || typeof options === 'function') return noOptions
  if (typeof options === 'string') return optionsOf({ encoding: options })
  if (typeof options !== 'object') throw badType('options', 'of type string or object', options)
  const { encoding, signal } = options as Options
  if (signal != null && typeof signal.addEventListener !== 'function') throw badType('options.signal', 'an instance of AbortSignal', signal)
  if (encoding && encoding !== 'buffer' && !Buffer.isEncoding(encoding)) throw badValue('encoding', 'is invalid encoding', encoding)
  return options
}

export function integer(name: string, value: unknown, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== 'number') throw badType(name, 'of type number', value)
  if (Number.isInteger(value) && value >= min && value <= max) return value
  throw coded('ERR_OUT_OF_RANGE', `The value of "${name}" is out of range. It must be an integer from ${min} to ${max}. Received ${value}`, RangeError)
}

export function stringList(name: string, list: unknown): string[] | undefined {
  if (list !== undefined && !Array.isArray(list)) throw badType(name, 'an array', list)
  return list?.map(String)
}

/** What Node's own JavaScript refuses, as opposed to the kernel. Its errno is positive. */
export function refusal(code: string, errno: number, syscall: string, path: string, message: string): Error {
  return Object.assign(coded(`ERR_FS_${code}`, message), { name: 'SystemError', errno, syscall, path })
}

export const fdOf = (fd: unknown) => integer('fd', fd, 0, 2 ** 31 - 1)

export function modeOf(mode: unknown): number {
  if (typeof mode === 'string' && !/^[0-7]+$/.test(mode)) throw badValue('mode', 'must be a 32-bit unsigned integer or an octal string', mode)
  return integer('mode', typeof mode === 'string' ? parseInt(mode, 8) : mode, 0, 2 ** 32 - 1) & 0o7777
}

/** The mode of something new. */
export const maskedMode = (mode: unknown, fallback: number) => (mode == null ? fallback : modeOf(mode)) & ~umask

export function flagsOf(flags: unknown): number {
  if (typeof flags === 'number') return flags
  const text = String(flags ?? 'r')
  if (!/^(r|rs|sr|w|wx|xw|a|ax|xa|as|sa)\+?$/.test(text)) throw badValue('flags', 'is invalid', flags)
  const { O_RDWR, O_WRONLY, O_CREAT, O_TRUNC, O_APPEND, O_EXCL, O_SYNC } = constants
  const bits: Record<string, number> = { w: O_CREAT | O_TRUNC, a: O_CREAT | O_APPEND, x: O_EXCL, s: O_SYNC }
  const access = text.includes('+') ? O_RDWR : text.includes('r') ? 0 : O_WRONLY
  return [...text].reduce((all, letter) => all | (bits[letter] ?? 0), access)
}

export function secondsOf(time: unknown): number {
  const seconds = time instanceof Date ? time.getTime() / 1000 : typeof time === 'string' ? Number(time) : time
  if (typeof seconds !== 'number' || !Number.isFinite(seconds)) throw badType('time', 'an instance of Date or a time in seconds', time)
  return typeof time === 'number' && time < 0 ? Date.now() / 1000 : seconds
}

const isUtf8 = (encoding?: string | null) => !encoding || encoding === 'utf8' || encoding === 'utf-8'

export function viewOf(name: string, data: unknown): Uint8Array {
  if (data instanceof Uint8Array) return data
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
  throw badType(name, 'of type string or an instance of Buffer, TypedArray, or DataView', data)
}

/** Data as the engine takes it: bytes, or a string that stands for its UTF-8. */
export function encode(data: unknown, encoding?: string | null): string | Uint8Array {
  if (typeof data !== 'string') return viewOf('data', data)
  return isUtf8(encoding) ? data : Buffer.from(data, encoding as BufferEncoding)
}

/** A copy of bytes, as a Buffer unless there is an encoding. */
export function decode(bytes: Uint8Array, encoding?: string | null): string | Buffer {
  if (encoding && isUtf8(encoding)) return utf8.decode(bytes)
  const copy = Buffer.allocUnsafe(bytes.length)
  copy.set(bytes)
  return encoding && encoding !== 'buffer' ? copy.toString(encoding as BufferEncoding) : copy
}

export const decodeName = (bytes: Uint8Array, { encoding }: Options) => decode(bytes, encoding ?? 'utf8')
