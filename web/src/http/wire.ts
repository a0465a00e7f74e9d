// Requests to a `mirrorctl serve`, and the JSON that it answers with. internal/protocol defines both.
import { Buffer } from 'buffer'
import { piecesOf } from '../archives.js'
import { badValue, callable, string } from '../checks.js'
import { abortError, checkSignal, coded, type CodedError } from '../errors.js'
import { interrupted } from '../remote/transport.js'

export interface Address {
  url: string | URL
  /** A function is asked before each request, so that it can renew a token that expires. */
  token: string | (() => string | Promise<string>)
}

export interface Problem {
  code: string
  message: string
  causes?: string[]
}

export interface Entry {
  path: string
  path_base64?: string
  name: string
  name_base64?: string
  target?: string
  target_base64?: string
  type: 'file' | 'directory' | 'symlink'
  mode: string
  size: number
  allocated: number
  inode: number
  links: number
  mtime: string
  ctime: string
  version: string
}

export interface Info {
  id: string
  entries: number
  max_entries: number
  bytes: number
  max_bytes: number
  store_bytes: number
  pending_bytes: number
  lag_ms: number
  last_error: string
}

export type Name = string | Uint8Array

export interface Request {
  /** What follows the route in the URL's path. */
  operand?: Name
  query?: Record<string, string | number | boolean | string[] | undefined>
  headers?: Record<string, string>
  json?: unknown
  body?: Name | Blob
  signal?: AbortSignal
}

/** How long to go on asking a server that did nothing with a request, as while a session moves. */
const patienceMs = 30_000

export const sleep = (ms: number) => new Promise((wake) => setTimeout(wake, ms))

export const failure = ({ code, message, causes = [] }: Problem): CodedError => Object.assign(coded(code, message), { causes })

export const hasCause = (error: unknown, cause: string) => (error as Partial<Problem> | undefined)?.causes?.includes(cause) === true

/** JSON holds only text, so bytes go in KEY_base64. */
export function field(key: string, value: Name): Record<string, string> {
  if (typeof value !== 'string') return { [`${key}_base64`]: Buffer.from(value).toString('base64') }
  return { [key]: value }
}

export const bytesOf = (text = '', base64?: string) => (base64 === undefined ? Buffer.from(text) : Buffer.from(base64, 'base64'))

/** As one segment. fetch would drop one that is "." or "..", even if it is escaped, so callers start a path with a slash. */
function escape(name: Name): string {
  if (name === '.' || name === '..') throw badValue('name', 'cannot stand in a URL', name)
  return Array.from(Buffer.from(name), (byte) => (byte < 128 ? encodeURIComponent(String.fromCharCode(byte)) : `%${byte.toString(16)}`)).join('')
}

/** A server or one of its sessions. */
export class Endpoint {
  readonly url: string
  readonly token: Address['token']
  /** Where the server that holds the session has it. */
  #moved?: string

  constructor({ url, token }: Address) {
    const parsed = URL.canParse(String(url)) ? new URL(url) : undefined
    if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.search || parsed.hash) throw badValue('url', 'must be an http or https URL with no query', url)
    this.url = parsed.href.replace(/\/+$/, '')
    this.token = typeof token === 'string' ? token : callable<Address['token']>('token', token)
  }

  beneath(route: string, name: string): Endpoint {
    return new Endpoint({ url: `${this.url}/${route}/${escape(name)}`, token: this.token })
  }

  async json<T>(method: string, route: string, request: Request = {}): Promise<T> {
    const text = (await this.bytes(await this.send(method, route, request), request.signal)).toString()
    return text === '' ? (undefined as T) : JSON.parse(text)
  }

  async bytes(response: Response, signal?: AbortSignal): Promise<Buffer> {
    const data: ArrayBuffer = await response.arrayBuffer().catch((cause) => Promise.reject(cutShort(cause, signal)))
    return Buffer.from(data)
  }

  /** Resolves to a response that is a success. It repeats a request only if the server did nothing with it. */
  async send(method: string, route: string, request: Request = {}): Promise<Response> {
    const rest = pathOf(route, request)
    const deadline = Date.now() + patienceMs
    for (let pause = 0; ; pause = Math.min(2 * pause + 25, 1000)) {
      const response = await this.#fetch(method, rest, request)
      if (response.ok) return response
      const error = await errorOf(response)
      const location = response.headers.get('Location')
      const moved = hasCause(error, 'moved') && location !== null
      if (hasCause(error, 'disconnected')) throw interrupted(`${method} ${route}`)
      if (!(moved || hasCause(error, 'not-serving')) || Date.now() > deadline) throw error
      this.#moved = moved ? sessionUrlIn(location, this.url) : undefined
      await sleep(pause)
    }
  }

  async #fetch(method: string, rest: string, { headers, json, body, signal }: Request): Promise<Response> {
    checkSignal(signal)
    const token = string('token', typeof this.token === 'string' ? this.token : await this.token()).trim()
    const url = this.#moved ?? this.url
    const init: RequestInit = {
      method, signal,
      body: json === undefined ? (body as BodyInit | undefined) : JSON.stringify(json),
      // A redirect that fetch followed itself would lose the token.
      headers: { ...headers, ...(json !== undefined && { 'Content-Type': 'application/json' }), Authorization: `Bearer ${token}`, 'Vfsmirror-Redirect': 'manual' },
    }
    try {
      return await fetch(url + rest, init)
    } catch (cause) {
      checkSignal(signal)
      const wasMoved = this.#moved !== undefined
      this.#moved = undefined
      if (wasMoved && method === 'GET') return this.#fetch(method, rest, { headers, signal })
      const doubt = method === 'GET' ? '' : '; the change may or may not have been made'
      throw Object.assign(coded('ERR_UNREACHABLE', `no answer from ${url}, which in a browser must also allow this page's origin${doubt}`), { cause })
    }
  }
}

function pathOf(route: string, { operand, query = {} }: Request): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, String(one)]))
  const search = pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : ''
  return `${route && `/${route}`}${operand === undefined ? '' : `/${escape(operand)}`}${search}`
}

/** A Location is that of the whole request. */
function sessionUrlIn(location: string, home: string): string {
  const { origin, pathname } = new URL(location, home)
  if (home.startsWith('https:') && !origin.startsWith('https:')) throw coded('ERR_UNREACHABLE', `the session has moved to ${origin}, where its token would travel in the clear`)
  return origin + (/^.*?\/sessions\/[^/]+/.exec(pathname)?.[0] ?? '')
}

async function errorOf(response: Response): Promise<CodedError> {
  const problem = ((await response.json().catch(() => undefined)) as { error?: Problem } | undefined)?.error
  return failure(problem?.code ? problem : { code: 'ERR_UNREACHABLE', message: `${response.url} answers with status ${response.status}, and not as mirrorctl serve does` })
}

const cutShort = (cause: unknown, signal?: AbortSignal) => (signal?.aborted ? abortError(signal) : Object.assign(interrupted('its answer'), { cause }))

export async function* bodyOf(response: Response, signal?: AbortSignal): AsyncGenerator<Uint8Array, void> {
  try {
    yield* piecesOf(response)
  } catch (cause) {
    throw cutShort(cause, signal)
  }
}

/** A body that has one JSON value a line. */
export async function* linesOf<T>(response: Response, signal?: AbortSignal): AsyncGenerator<T & { error?: Problem }, void> {
  const decoder = new TextDecoder()
  let partial = ''
  for await (const piece of bodyOf(response, signal)) {
    const lines = (partial + decoder.decode(piece, { stream: true })).split('\n')
    partial = lines.pop()!
    for (const line of lines) yield JSON.parse(line)
  }
}

export async function list(session: Endpoint, path: Name, query: Request['query'] = {}): Promise<Entry[]> {
  return (await session.json<{ entries: Entry[] }>('GET', 'list', { operand: path, query })).entries
}

/** Seconds and nanoseconds. */
export function timeOf(text: string): [number, number] {
  const [, whole, fraction = ''] = /^(.*?)(?:\.(\d+))?Z$/.exec(text)!
  return [Date.parse(`${whole}Z`) / 1000, Number(fraction.padEnd(9, '0'))]
}

/** It keeps microseconds, as Node does. */
export function timeText(seconds: number): string {
  const micros = Math.round(seconds * 1e6)
  const whole = Math.floor(micros / 1e6)
  return new Date(whole * 1000).toISOString().replace('000Z', `${String(micros - whole * 1e6).padStart(6, '0')}Z`)
}
