import { piecesOf, type Archive } from '../archives.js'
import { abortSignal, badValue, callable, checkKeys, oneOf, string, stringList } from '../checks.js'
import { coded } from '../errors.js'
import type { Transport } from './transport.js'

const modes = ['read-only', 'workspace-write', 'danger-full-access'] as const

export interface ExecOptions {
  /** Default "/". */
  cwd?: string
  env?: Record<string, string>
  /** What the command may write. Default anything; "workspace-write" allows `workspace` and /tmp. */
  mode?: (typeof modes)[number]
  workspace?: string
  /** Its standard input: text, or bytes in any form that an archive may have. */
  input?: string | Archive
  /** Milliseconds after which it is ended by SIGTERM. */
  timeout?: number
  /** Ends it, and rejects. */
  signal?: AbortSignal
  /** Gets the output as it comes, instead of the result. The command waits for a promise that this returns. */
  onOutput?(data: Uint8Array, fd: 1 | 2): unknown
}

export interface ExecResult {
  /** Null if a signal ended it. */
  status: number | null
  signal: string | null
  stdout: string
  stderr: string
}

/** What the other side is asked to run. */
export type ExecRequest = { argv: string[] } & Pick<ExecOptions, 'cwd' | 'env' | 'mode' | 'workspace' | 'timeout'>

export type ExecMessage = { fd: 1 | 2; data: Uint8Array } | Pick<ExecResult, 'status' | 'signal'>

const largestOutput = 64 << 20

function requestOf(command: string | string[], { cwd, env, mode, workspace, timeout }: ExecOptions): ExecRequest {
  if (mode !== undefined) oneOf('options.mode', mode, modes)
  if (mode === 'workspace-write') string('options.workspace', workspace)
  if (mode === undefined && workspace !== undefined) throw badValue('options.workspace', 'confines nothing without a mode', workspace)
  const argv = typeof command === 'string' ? ['bash', '-c', command] : stringList('command', command ?? null)!
  return { argv, cwd, env, mode, workspace, timeout }
}

export async function exec(transport: Transport, command: string | string[], options: ExecOptions): Promise<ExecResult> {
  checkKeys(options, ['cwd', 'env', 'mode', 'workspace', 'input', 'timeout', 'signal', 'onOutput'])
  const { input, signal, onOutput = collect } = options
  callable('options.onOutput', onOutput)
  abortSignal('options.signal', signal)

  const outputs = [1, 2].map(() => ({ text: '', decoder: new TextDecoder('utf-8', { ignoreBOM: true }) }))
  let size = 0
  function collect(data: Uint8Array, fd: number) {
    size += data.length
    if (size > largestOutput) throw coded('ERR_CHILD_PROCESS_STDIO_MAXBUFFER', 'the output is over 64 MiB; take it with onOutput', RangeError)
    outputs[fd - 1].text += outputs[fd - 1].decoder.decode(data, { stream: true })
  }

  const pieces = input === undefined ? undefined : piecesOf(typeof input === 'string' ? new Blob([input]) : input)
  let ending: Pick<ExecResult, 'status' | 'signal'> | undefined
  for await (const message of transport.stream<ExecMessage>('exec', [requestOf(command, options)], { input: pieces, signal })) {
    if ('fd' in message) await onOutput(message.data, message.fd)
    else ending = message
  }
  const [stdout, stderr] = outputs.map(({ text, decoder }) => text + decoder.decode())
  return { ...ending!, stdout, stderr }
}
