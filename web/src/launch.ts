// Node's rules for the arguments of node:child_process.
import type { SpawnOptions } from 'node:child_process'
import { abortSignal, badType, badValue, boolean, integer, maxInt32, object, outOfRange } from './checks.js'
import { coded, notProvided } from './errors.js'
import { textOf } from './fs/args.js'

export type Options = SpawnOptions & { encoding?: string | null; maxBuffer?: number }
export type Stdio = 'pipe' | 'ignore' | 'inherit'

/** What the engine starts. */
export interface Launch {
  argv: string[]
  cwd: string
  env?: string[]
  piped: boolean[]
}

/** Reads ([args], [options], [callback]), any of which may be null or left out. */
export function optionalArguments(rest: unknown[]): [args: string[], options: Options, callback?: unknown] {
  const given = rest.filter((argument) => argument != null)
  const args = Array.isArray(given[0]) ? (given.shift() as unknown[]) : []
  const options = typeof given[0] === 'object' ? (given.shift() as Options) : {}
  if (given.length > 0 && typeof given[0] !== 'function') throw badType('args', 'an array', given[0])
  return [args.map(String), options, given[0]]
}

export function stdioOf({ stdio }: Options): Stdio[] {
  if (Array.isArray(stdio) && stdio.slice(3).some((kind) => kind != null && kind !== 'ignore')) throw notProvided('descriptors beyond stderr, or IPC')
  return [0, 1, 2].map((fd) => {
    const kind = (Array.isArray(stdio) ? stdio[fd] : stdio) ?? 'pipe'
    if (kind === 'pipe' || kind === 'overlapped') return 'pipe'
    if (kind === 'ignore' || kind === 'inherit') return kind
    throw badValue('stdio', "must be 'pipe', 'ignore' or 'inherit'", kind)
  })
}

/** Those that are only checked mean nothing without a terminal, or on Linux. */
function checkOptions(options: Options): void {
  for (const name of ['detached', 'windowsHide', 'windowsVerbatimArguments'] as const) boolean(`options.${name}`, options[name] ?? false)
  for (const name of ['uid', 'gid'] as const) {
    if (integer(`options.${name}`, options[name] ?? 0, 0, maxInt32) !== 0) throw notProvided(`other users (options.${name})`)
  }
  const { shell, maxBuffer } = options
  if (shell != null && typeof shell !== 'string' && typeof shell !== 'boolean') throw badType('options.shell', 'one of type boolean or string', shell)
  if (maxBuffer != null && !(typeof maxBuffer === 'number' && maxBuffer >= 0)) throw outOfRange('options.maxBuffer', 'a positive number', maxBuffer)
  if (options.argv0 != null) throw notProvided('options.argv0')
  integer('timeout', options.timeout ?? 0)
  abortSignal('options.signal', options.signal)
  object('options.env', options.env ?? {})
  fatalSignal(options.killSignal ?? undefined)
}

export function launchOf(file: unknown, args: string[], options: Options): Launch {
  if (typeof file !== 'string') throw badType('file', 'of type string', file)
  if (file === '') throw badValue('file', 'cannot be empty', file)
  checkOptions(options)
  const { shell } = options
  const argv = shell ? [typeof shell === 'string' ? shell : '/bin/sh', '-c', [file, ...args].join(' ')] : [file, ...args]
  const env = options.env ? Object.entries(options.env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`)) : undefined
  const cwd = textOf(options.cwd || '.', 'options.cwd')
  for (const text of [...argv, ...(env ?? []), cwd]) {
    if (text.includes('\0')) throw badValue('args', 'must be a string without null bytes', text)
  }
  return { argv, cwd, env, piped: stdioOf(options).map((kind, fd) => kind === 'pipe' || (kind === 'inherit' && fd > 0)) }
}

/** Linux's, from number 1. */
const signals = 'HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS'
  .split(' ').map((name) => `SIG${name}`)

/** The name of a signal that ends a process, or undefined for one that does not. */
export function fatalSignal(signal: unknown = 'SIGTERM'): string | undefined {
  if (signal === 0) return undefined
  const name = typeof signal === 'number' ? signals[signal - 1] : String(signal).toUpperCase()
  if (!signals.includes(name)) throw coded('ERR_UNKNOWN_SIGNAL', `Unknown signal: ${String(signal)}`, TypeError)
  return /CHLD|CONT|STOP|TSTP|TTIN|TTOU|URG|WINCH/.test(name) ? undefined : name
}
