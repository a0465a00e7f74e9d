// For Node and browsers: the sessions of a `mirrorctl serve`. It loads no engine.
import type { Archive } from './archives.js'
import { checkKeys, string } from './checks.js'
import { httpTransport } from './http/transport.js'
import { Endpoint, type Address } from './http/wire.js'
import { connectionOver, type Connection } from './remote/connection.js'
import type { ExecOptions } from './remote/exec.js'

export { Dirent, Stats } from './fs/stats.js'
export type { Address } from './http/wire.js'
export type { ExecOptions, ExecResult } from './remote/exec.js'
export type { RemoteFileSystem } from './remote/fs.js'

interface Abortable {
  signal?: AbortSignal
}

/** What `vfsmirror/connect` gives, but for records and the reports of archives, which a server does not send. */
export interface Client extends Omit<Connection, 'records' | 'fork' | 'importTar' | 'exportTar' | 'exportTarStream'> {
  readonly url: string
  /** Makes another session on the server, from this one or its snapshot `at`. It needs the operator's token. */
  fork(place: { name: string }, options?: { at?: string }): Promise<void>
  /** Lays an archive over a directory, all of it or none. It is read whole before it is sent. */
  importTar(archive: Archive, path?: string, options?: Abortable): Promise<void>
  exportTar(path?: string, options?: Abortable): Promise<Uint8Array>
  exportTarStream(path?: string, options?: Abortable): ReadableStream<Uint8Array>
}

function endpointAt(address: Address): Endpoint {
  checkKeys(address, ['url', 'token'], 'address')
  return new Endpoint(address)
}

function abortable(options: Abortable = {}): Abortable {
  checkKeys(options, ['signal'])
  return options
}

function clientOf(session: Endpoint): Client {
  const connection = connectionOver(httpTransport(session))
  return {
    ...connection,
    url: session.url,
    importTar: async (archive, path, options) => connection.importTar(archive, path, abortable(options)),
    exportTar: async (path, options) => connection.exportTar(path, abortable(options)),
    exportTarStream: (path, options) => connection.exportTarStream(path, abortable(options)),
  }
}

/** Connects to the session at a URL such as http://127.0.0.1:7420/sessions/NAME. It rejects if the token does not reach one. */
export async function connect(address: Address): Promise<Client> {
  const session = endpointAt(address)
  await session.json('GET', 'info')
  return clientOf(session)
}

export interface TokenOptions {
  mode: NonNullable<ExecOptions['mode']>
  workspace?: string
  /** Default an hour. */
  ttlSeconds?: number
}

/** A server, as its operator's token reaches it. */
export class Server {
  readonly #server: Endpoint

  constructor(address: Address) {
    this.#server = endpointAt(address)
  }

  #session(name: string): Endpoint {
    return this.#server.beneath('sessions', string('name', name))
  }

  /** Makes a session, empty or as a clone of a template, and connects to it. */
  async create(name: string, options: { template?: string } = {}): Promise<Client> {
    checkKeys(options, ['template'])
    await this.#server.json('POST', 'sessions', { json: { name: string('name', name), template: options.template } })
    return clientOf(this.#session(name))
  }

  async connect(name: string): Promise<Client> {
    return connect({ url: this.#session(name).url, token: this.#server.token })
  }

  /** The names of the sessions. */
  async list(): Promise<string[]> {
    const { sessions } = await this.#server.json<{ sessions: { name: string }[] }>('GET', 'sessions')
    return sessions.map(({ name }) => name)
  }

  async delete(name: string): Promise<void> {
    await this.#session(name).json('DELETE', '')
  }

  /** Mints a token for one session. The result is what `connect` takes, and can be handed to a page or an agent. */
  async grant(name: string, options: TokenOptions): Promise<{ url: string; token: string }> {
    checkKeys(options, ['mode', 'workspace', 'ttlSeconds'])
    const { mode, workspace, ttlSeconds } = options
    const session = this.#session(name)
    const { token } = await session.json<{ token: string }>('POST', 'tokens', { json: { mode, workspace, ttl_seconds: ttlSeconds } })
    return { url: session.url, token }
  }
}
