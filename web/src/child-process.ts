import { Buffer } from 'buffer'
import { EventEmitter } from 'events'
import type * as node from 'node:child_process'
import { Readable, Writable } from 'readable-stream'
import type { Engine } from './engine.js'
import { abortError, badType, badValue, coded, codeOf, notProvided, type CodedError } from './errors.js'
import { decode, stringList, textOf, type Tree } from './fs/args.js'
import { inContext, KeepAlive, nextTask } from './platform.js'

export type ChildProcesses = Pick<typeof node, 'spawn' | 'spawnSync' | 'exec' | 'execFile' | 'ChildProcess' | 'execSync' | 'execFileSync' | 'fork'>

type Options = node.SpawnOptions & { encoding?: string | null; maxBuffer?: number }
type Signal = NodeJS.Signals | number
type Done = (error: Error | null, stdout: unknown, stderr: unknown) => void

interface Launch {
  argv: string[]
  cwd: string
  env?: string[]
  piped: boolean[]
}

function parse(file: unknown, ...rest: unknown[]): [Launch, Options] {
  if (typeof file !== 'string') throw badType('file', 'of type string', file)
  const options = (rest.find((arg) => typeof arg === 'object' && arg !== null && !Array.isArray(arg)) ?? {}) as Options
  let argv = [file, ...(stringList('args', Array.isArray(rest[0]) ? rest[0] : undefined) ?? [])]
  if (options.shell) argv = [options.shell === true ? '/bin/sh' : options.shell, '-c', argv.join(' ')]
  const piped = [0, 1, 2].map((fd) => {
    const kind = (Array.isArray(options.stdio) ? options.stdio[fd] : options.stdio) ?? 'pipe'
    if (kind !== 'pipe' && kind !== 'ignore') throw badValue('stdio', "must be 'pipe' or 'ignore'", kind)
    return kind === 'pipe'
  })
  const env = options.env && Object.entries(options.env).filter(([, value]) => value !== undefined).map((pair) => pair.join('='))
  return [{ argv, cwd: textOf(options.cwd ?? '/'), env, piped }, options]
}

function spawnError(cause: unknown, call: string, [path, ...spawnargs]: string[]): CodedError {
  const { code, errno } = cause as CodedError
  return Object.assign(new Error(`${call} ${path} ${code}`, { cause }), { errno, code, syscall: `${call} ${path}`, path, spawnargs })
}

export class ChildProcess extends EventEmitter {
  pid?: number
  exitCode: number | null = null
  signalCode: Signal | null = null
  killed = false
  readonly spawnfile: string
  readonly spawnargs: string[]
  readonly stdin: Writable | null
  readonly stdout: Readable | null
  readonly stderr: Readable | null
  readonly stdio: [Writable | null, Readable | null, Readable | null]
  readonly #engine: Engine
  readonly #alive = new KeepAlive()
  #signal: Signal = 'SIGKILL'
  #running = false

  constructor(engine: Engine, launch: Launch, options: Options) {
    super()
    this.#engine = engine
    this.spawnfile = launch.argv[0]
    this.spawnargs = launch.argv
    this.stdin = launch.piped[0] ? this.#input() : null
    this.stdout = launch.piped[1] ? this.#output(1) : null
    this.stderr = launch.piped[2] ? this.#output(2) : null
    this.stdio = [this.stdin, this.stdout, this.stderr]
    let failure: CodedError | undefined
    try {
      this.pid = engine.call<number>('spawn', launch)
      this.#running = true
    } catch (error) {
      if ((error as CodedError).errno === undefined) throw error
      failure = spawnError(error, 'spawn', launch.argv)
    }
    this.#alive.set(true)
    // Not in a promise's callback, so that what a listener throws is an uncaught exception, as in Node.
    nextTask(() => (failure ? this.#failed(failure) : this.#started(options)))
  }

  #request<T>(method: string, args?: object): Promise<T> {
    return this.#engine.request(method, { pid: this.pid ?? 0, ...args })
  }

  #input() {
    return new Writable({
      write: (data: Uint8Array, _encoding, done) => this.#request('writeInput', { data }).then(() => done(), done),
      destroy: (error, done) => (this.#closePipe(0), done(error)),
    })
  }

  #output(fd: number) {
    const stream: Readable = new Readable({
      read: () => void this.#request<Uint8Array | null>('readOutput', { fd }).catch(() => null).then((data) => stream.push(data)),
      destroy: (error, done) => (this.#closePipe(fd), done(error)),
    })
    return stream
  }

  #closePipe(fd: number) {
    if (this.pid) this.#engine.tell('closePipe', { pid: this.pid, fd })
  }

  #failed(error: CodedError) {
    this.exitCode = error.errno ?? null
    for (const stream of this.stdio) stream?.destroy()
    this.#closeAfterOutput()
    this.emit('error', error)
  }

  #started({ signal, timeout, killSignal }: Options) {
    const timer = timeout ? setTimeout(() => this.kill(killSignal), timeout) : undefined
    const abort = () => this.kill(killSignal) && this.emit('error', abortError(signal as AbortSignal))
    const exited = inContext(({ status, killed, limit }: { status: number; killed: boolean; limit?: string }) => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', abort)
      this.#running = false
      if (killed || limit) this.signalCode = this.#signal
      else this.exitCode = status
      this.stdin?.destroy()
      this.#closeAfterOutput()
      this.emit('exit', this.exitCode, this.signalCode)
      if (limit) this.emit('error', coded('ERR_PROCESS_LIMIT', limit))
    })
    void this.#request<Parameters<typeof exited>[0]>('wait')
      .catch(() => ({ status: 0, killed: true })) // with its session
      .then((result) => nextTask(() => exited(result)))
    signal?.addEventListener('abort', abort)
    this.emit('spawn')
    if (signal?.aborted) abort()
  }

  #closeAfterOutput() {
    const outputs = [this.stdout, this.stderr].filter((stream): stream is Readable => stream?.closed === false)
    const closings = outputs.map((stream) => new Promise((resolve) => stream.once('close', resolve)))
    nextTask(() => outputs.forEach((stream) => stream.readableFlowing === null && stream.resume())) // nobody wants it
    void Promise.all(closings).then(() =>
      nextTask(() => {
        if (this.pid) this.#engine.tell('forget', { pid: this.pid })
        this.#alive.release()
        this.emit('close', this.exitCode, this.signalCode)
      }),
    )
  }

  /** Every signal but 0 ends the process and all that it started. */
  kill(signal: Signal = 'SIGTERM'): boolean {
    if (!this.#running || signal === 0) return this.#running
    this.#signal = signal === 9 ? 'SIGKILL' : typeof signal === 'number' ? 'SIGTERM' : signal
    this.#engine.tell('kill', { pid: this.pid })
    return (this.killed = true)
  }

  ref(): void {
    this.#alive.set(true)
  }

  unref(): void {
    this.#alive.set(false)
  }
}

/** Gathers a child's output for exec and execFile. */
function collect(child: ChildProcess, { encoding = 'utf8', maxBuffer = 1 << 20 }: Options, done?: Done): ChildProcess {
  let failure: Error | undefined
  const outputs = [child.stdout, child.stderr].map((stream) => {
    const chunks: Uint8Array[] = []
    let room = maxBuffer
    stream?.on('data', (chunk: Uint8Array) => {
      chunks.push(chunk.subarray(0, Math.max(room, 0)))
      if ((room -= chunk.length) >= 0) return
      failure ??= coded('ERR_CHILD_PROCESS_STDIO_MAXBUFFER', 'maxBuffer length exceeded', RangeError)
      child.kill()
    })
    return chunks
  })
  child.on('error', (error) => (failure ??= error))
  return child.on('close', (code, signal) => {
    const [stdout, stderr] = outputs.map((chunks) => decode(Buffer.concat(chunks), encoding))
    const cmd = child.spawnargs.join(' ')
    if (code !== 0) failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), { code, signal, cmd, killed: child.killed })
    done?.(failure ?? null, stdout, stderr)
  })
}

export function createChildProcess(session: () => { tree: Tree; shell: boolean }): ChildProcesses {
  function engine(): Engine {
    const { tree, shell } = session()
    if (!shell) throw notProvided('processes unless the session is opened with { shell: true }')
    return tree.engine
  }

  function executor(shell: boolean) {
    const run = (file: unknown, ...rest: unknown[]) => {
      const [, given] = parse(file, ...rest)
      const [launch, options] = parse(file, rest[0] instanceof Array ? rest[0] : [], { shell, ...given, stdio: 'pipe' })
      return collect(new ChildProcess(engine(), launch, options), options, rest.find((arg) => typeof arg === 'function') as Done)
    }
    const promised = (file: unknown, ...rest: unknown[]) =>
      new Promise((resolve, reject) => {
        const done: Done = (error, stdout, stderr) => (error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr }))
        run(file, ...rest, done)
      })
    return Object.assign(run, { [Symbol.for('nodejs.util.promisify.custom')]: promised })
  }

  function spawnSync(file: unknown, ...rest: unknown[]) {
    const [launch, { encoding }] = parse(file, ...rest)
    const ready = engine()
    try {
      const result = ready.call<{ status: number; stdout: Uint8Array; stderr: Uint8Array }>('spawnSync', launch)
      const [stdout, stderr] = [result.stdout, result.stderr].map((data, i) => (launch.piped[i + 1] ? decode(data, encoding) : null))
      return { pid: 0, status: result.status, signal: null, output: [null, stdout, stderr], stdout, stderr }
    } catch (cause) {
      if (codeOf(cause) === 'ENOTSUP') throw notProvided("spawnSync beyond the launcher's probe and failures; use spawn")
      if ((cause as CodedError).errno === undefined) throw cause
      return { pid: 0, status: null, signal: null, output: null, stdout: null, stderr: null, error: spawnError(cause, 'spawnSync', launch.argv) }
    }
  }

  const refuse = (name: string) => () => {
    throw notProvided(`child_process.${name}; use spawn`)
  }
  return {
    ChildProcess,
    spawn: (file: unknown, ...rest: unknown[]) => new ChildProcess(engine(), ...parse(file, ...rest)),
    spawnSync,
    exec: executor(true),
    execFile: executor(false),
    execSync: refuse('execSync'),
    execFileSync: refuse('execFileSync'),
    fork: refuse('fork'),
  } as unknown as ChildProcesses
}
