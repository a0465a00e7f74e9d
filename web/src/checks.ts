// Checks of arguments, with Node's codes and words. Each returns what it has checked.
import { coded, type CodedError } from './errors.js'

function literal(value: unknown): string {
  if (typeof value === 'string') return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\u0000', '\\x00')}'`
  if (typeof value === 'bigint') return `${value}n`
  if (ArrayBuffer.isView(value)) return `${value.constructor.name}(${value.byteLength}) [${value.byteLength > 0 ? '...' : ''}]`
  return typeof value === 'object' && value !== null ? describe(value) : String(value)
}

function describe(value: unknown): string {
  if (value == null) return String(value)
  if (typeof value === 'function') return `function ${value.name}`
  if (typeof value === 'object') return value.constructor?.name ? `an instance of ${value.constructor.name}` : '[Object: null prototype] {}'
  const short = typeof value === 'string' && value.length > 28 ? `${value.slice(0, 25)}...` : value
  return `type ${typeof value} (${literal(short)})`
}

const role = (name: string) => (name.includes('.') ? 'property' : 'argument')

export function badType(name: string, wanted: string, value: unknown): CodedError {
  return coded('ERR_INVALID_ARG_TYPE', `The "${name}" ${role(name)} must be ${wanted}. Received ${describe(value)}`, TypeError)
}

export function badValue(name: string, problem: string, value: unknown): CodedError {
  return coded('ERR_INVALID_ARG_VALUE', `The ${role(name)} '${name}' ${problem}. Received ${literal(value)}`, TypeError)
}

export function outOfRange(name: string, wanted: string, value: number | bigint): CodedError {
  const shown = Math.abs(Number(value)) > 2 ** 32 ? literal(value).replace(/(?<=^-?\d+)(?=(\d{3})+n?$)/g, '_') : literal(value)
  return coded('ERR_OUT_OF_RANGE', `The value of "${name}" is out of range. It must be ${wanted}. Received ${shown}`, RangeError)
}

export const maxInt32 = 2 ** 31 - 1
export const maxUint32 = 2 ** 32 - 1

export function integer(name: string, value: unknown, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== 'number') throw badType(name, 'of type number', value)
  if (!Number.isInteger(value)) throw outOfRange(name, 'an integer', value)
  if (value < min || value > max) throw outOfRange(name, `>= ${min} && <= ${max}`, value)
  return value
}

/** Nothing else counts as true or false: the text 'false' must not delete a tree. */
export function boolean(name: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw badType(name, 'of type boolean', value)
  return value
}

export function string(name: string, value: unknown): string {
  if (typeof value !== 'string') throw badType(name, 'of type string', value)
  return value
}

export function callable<F = (...args: unknown[]) => unknown>(name: string, value: unknown): F {
  if (typeof value !== 'function') throw badType(name, 'of type function', value)
  return value as F
}

export function object<T = Record<string, unknown>>(name: string, value: unknown): T {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw badType(name, 'of type object', value)
  return value as T
}

export function oneOf<T>(name: string, value: unknown, allowed: readonly T[]): T {
  if (!allowed.includes(value as T)) throw badValue(name, `must be one of: ${allowed.map(literal).join(', ')}`, value)
  return value as T
}

export function abortSignal(name: string, value: unknown): AbortSignal | undefined {
  const isSignal = typeof value === 'object' && value !== null && 'aborted' in value
  if (value !== undefined && !isSignal) throw badType(name, 'an instance of AbortSignal', value)
  return value as AbortSignal | undefined
}

export function stringList(name: string, list: unknown): string[] | undefined {
  if (list !== undefined && !Array.isArray(list)) throw badType(name, 'an instance of Array', list)
  return list && Array.from(list, (item, i) => string(`${name}[${i}]`, item))
}

/** Refuses options that have a key of no meaning, as the default in place of a mistyped one can lose data. */
export function checkKeys<T extends object>(options: T, known: (keyof T & string)[], name = 'options'): void {
  if (Object.prototype.toString.call(options) !== '[object Object]') throw badType(name, `an object such as { ${known[0]} }`, options)
  const unknown = Object.keys(options).find((key) => !(known as string[]).includes(key))
  if (unknown !== undefined) throw badValue(name, `has only the keys ${known.join(', ')}`, unknown)
}
