// What the tabs of one session say to its owner: the Worker of whichever tab holds the session's Web Lock.
//
// A tab numbers its requests, and keeps each until it is answered. A new owner announces itself, and
// every tab then sends it all that it has kept, in order. The ledger tells which were applied already.
import { Buffer } from 'buffer'
import { coded, notProvided } from '../errors.js'
import { BigIntStats, Dirent, Stats, typeOf } from '../fs/stats.js'

/** Tabs that run different releases can share a session only while this is the same. */
export const version = 1

export const names = {
  ownerLock: (session: string) => `vfsmirror owner ${session}`,
  /** Held for as long as the tab is connected. */
  tabLock: (tab: string) => `vfsmirror tab ${tab}`,
  requests: (session: string) => `vfsmirror requests ${session}`,
  announcements: (session: string) => `vfsmirror announcements ${session}`,
  replies: (tab: string) => `vfsmirror replies ${tab}`,
}

export interface Request {
  /** An owner takes only those that are meant for it, so that it misses none before them. */
  owner: string
  tab: string
  id: number
  /** The tab has the replies to all requests before this one. */
  oldest: number
  name: string
  args: unknown[]
  /** Whether an earlier owner may have had it. */
  resent?: boolean
}

export interface Announcement {
  owner: string
  version: number
}

/** Values and errors are packed. */
export interface Reply {
  id: number
  value?: unknown
  error?: unknown
}

/** What a Worker tells the page that started it. */
export type WorkerNews = { vfsmirror: 'listening' | 'open' | 'asking' | 'ended' } | { vfsmirror: 'failed'; error: unknown }

const isPlain = (value: unknown): value is object => typeof value === 'object' && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value))

const mapFields = (value: object, convert: (field: unknown) => unknown) => Object.fromEntries(Object.entries(value).map(([key, field]) => [key, convert(field)]))

/** Copies a value into a form that keeps its classes through a channel. */
export function pack(value: unknown): unknown {
  if (typeof value === 'function') throw notProvided('functions as arguments over a connection')
  if (typeof value !== 'object' || value === null) return value
  // A channel would take all of the ArrayBuffer with it.
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice()
  if (Array.isArray(value)) return value.map(pack)
  if (value instanceof Stats) return { $: 'Stats', ...value }
  if (value instanceof BigIntStats) return { $: 'BigIntStats', ...value }
  if (value instanceof Dirent) return { $: 'Dirent', name: pack(value.name), mode: typeOf(value), parentPath: value.parentPath }
  if (value instanceof Error) return { $: 'Error', fields: mapFields({ ...value, name: value.name, message: value.message }, pack) }
  return isPlain(value) ? { $: 'Object', fields: mapFields(value, pack) } : structuredClone(value)
}

const errorKinds: Record<string, ErrorConstructor> = { TypeError, RangeError }

function unpackError({ name, message, ...rest }: Record<string, unknown>): Error {
  const Kind = errorKinds[String(name)] ?? Error
  const error = /^ERR_/.test(String(rest.code)) ? coded(String(rest.code), String(message), Kind) : new Kind(String(message))
  return Object.assign(error, rest, error.name !== name && { name })
}

export function unpack(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length)
  if (Array.isArray(value)) return value.map(unpack)
  if (!isPlain(value)) return value
  const { $, ...rest } = value as { $: string; fields: object; name: unknown; mode: number; parentPath: string }
  if ($ === 'Object') return mapFields(rest.fields, unpack)
  if ($ === 'Error') return unpackError(mapFields(rest.fields, unpack))
  if ($ === 'Dirent') return new Dirent(unpack(rest.name) as string, rest.mode, rest.parentPath)
  return Object.assign(Object.create(($ === 'Stats' ? Stats : BigIntStats).prototype), rest)
}
