// The work that lasts: commands, watches and archives.
import { boolean, checkKeys, integer, maxInt32 } from '../checks.js'
import { checkSignal, coded, codeOf } from '../errors.js'
import { decodeName, optionsOf } from '../fs/args.js'
import type { ArchiveMessage } from '../remote/connection.js'
import type { ExecMessage, ExecRequest } from '../remote/exec.js'
import { interrupted } from '../remote/transport.js'
import { asNode, rooted } from './files.js'
import { bodyOf, bytesOf, failure, field, hasCause, linesOf, sleep, type Endpoint } from './wire.js'

export interface Context {
  session: Endpoint
  input?: AsyncIterable<Uint8Array>
  signal: AbortSignal
  /** Sends a request in its turn among the calls. */
  inTurn<T>(send: () => Promise<T>): Promise<T>
}

interface Output { stdout?: string; stdout_base64?: string; stderr?: string; stderr_base64?: string; status?: number }
interface Event { kind: string; cursor?: string; detail?: { event: string; name: string; name_base64?: string } }

/** In base64 it still fits a request. */
const largestInput = 8 << 20
const reconnectMs = 500

/** Browsers stream no request over HTTP/1, and a request may have to be sent again to another server. */
async function collect({ input, signal }: Context, limit = Infinity): Promise<Blob> {
  const parts: Blob[] = []
  let size = 0
  for await (const piece of input ?? []) {
    checkSignal(signal)
    size += piece.length
    if (size > limit) throw coded('E2BIG', `the input is over ${limit >> 20} MiB; write it to a file, and have the command read that`)
    parts.push(new Blob([piece as Uint8Array<ArrayBuffer>]))
  }
  return new Blob(parts)
}

async function* exec(context: Context, { argv, cwd = '/', env, mode, workspace, timeout = 0 }: ExecRequest): AsyncGenerator<ExecMessage, void> {
  const { session, signal } = context
  integer('options.timeout', timeout, 0, maxInt32)
  const stdin = context.input && field('stdin', new Uint8Array(await (await collect(context, largestInput)).arrayBuffer()))
  const response = await context.inTurn(() => session.send('POST', 'exec', {
    json: { argv, dir: rooted(cwd), env, ...stdin },
    query: { read_only: mode === 'read-only', workspace: mode === 'workspace-write' ? workspace : undefined },
    headers: { Accept: 'application/x-ndjson' },
    signal,
  }))
  let timedOut = false
  function cancel() {
    timedOut = true
    session.send('DELETE', 'calls', { operand: response.headers.get('Vfsmirror-Call')! }).catch(() => {}) // it has ended by itself, or the stream says why
  }
  const timer = timeout > 0 ? setTimeout(cancel, timeout) : undefined
  try {
    for await (const line of linesOf<Output>(response, signal)) {
      if (line.stdout) yield { fd: 1, data: bytesOf(line.stdout, line.stdout_base64) }
      if (line.stderr) yield { fd: 2, data: bytesOf(line.stderr, line.stderr_base64) }
      if (line.status !== undefined) return yield { status: line.status, signal: null }
      if (timedOut && line.error?.code === 'ECANCELED') return yield { status: null, signal: 'SIGTERM' }
      if (line.error) throw hasCause(line.error, 'disconnected') ? interrupted('a command') : failure(line.error)
    }
    throw interrupted('a command')
  } finally {
    clearTimeout(timer)
  }
}

/** It resumes where its connection broke. If the server cannot do that, an event with no name says that anything may have changed. */
async function* watch({ session, signal, inTurn }: Context, _resumed: boolean, target: unknown, given: unknown) {
  const options = optionsOf(given)
  checkKeys(options, ['recursive', 'encoding', 'throwIfNoEntry'])
  const recursive = boolean('options.recursive', options.recursive ?? false)
  const wait = !boolean('options.throwIfNoEntry', options.throwIfNoEntry ?? true)
  const anything = { eventType: 'rename', filename: null }
  const open = async (query: object) => session.send('GET', 'events', { operand: rooted(target), query: { ...query }, signal })

  let response: Response | undefined = await inTurn(() => open({ recursive, wait })).catch((error) => Promise.reject(asNode(error, 'watch', target)))
  let cursor: string | undefined
  for (; ; response = undefined) {
    try {
      const startsAnew = !response && cursor === undefined
      response ??= await open(startsAnew ? { recursive, wait: true } : { after: cursor })
      if (startsAnew) yield anything
      for await (const event of linesOf<Event>(response, signal)) {
        cursor = event.cursor ?? cursor
        if (event.kind === 'overflow') yield anything
        if (event.detail) yield { eventType: event.detail.event, filename: decodeName(bytesOf(event.detail.name, event.detail.name_base64), options) }
      }
    } catch (error) {
      if (hasCause(error, 'cannot-resume')) cursor = undefined
      else if (!['ERR_INTERRUPTED', 'ERR_UNREACHABLE', 'EAGAIN'].includes(codeOf(error) ?? '')) throw error
    }
    await sleep(reconnectMs)
  }
}

async function* importTar(context: Context, target: unknown): AsyncGenerator<ArchiveMessage, void> {
  const { session, signal } = context
  const body = await collect(context)
  await context.inTurn(() => session.json('PUT', 'archive', { operand: rooted(target), body, signal }))
  yield* []
}

async function* exportTar({ session, signal, inTurn }: Context, target: unknown): AsyncGenerator<ArchiveMessage, void> {
  const response = await inTurn(() => session.send('GET', 'archive', { operand: rooted(target), signal }))
  for await (const piece of bodyOf(response, signal)) yield { piece }
}

export const streams = { exec, watch, importTar, exportTar } as Record<string, (context: Context, ...args: unknown[]) => AsyncGenerator<unknown, void>>
