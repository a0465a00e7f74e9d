import { Buffer } from 'buffer'
import { EventEmitter } from 'events'
import type * as node from 'node:child_process'
import { Readable, Writable } from 'readable-stream'
import type { Engine } from './engine.js'
import { abortError, coded, codeOf, notProvided, type CodedError } from './errors.js'
import { decode, type Tree } from './fs/args.js'
import { fromCwd } from './fs/cwd.js'
import { fatalSignal, launchOf, optionalArguments, stdioOf, type Launch, type Options, type Stdio } from './launch.js'
import './stream-ticks.js'
import { builtin, inContext, KeepAlive, nextTask } from './platform.js'

export type ChildProcesses = Pick<typeof node, 'spawn' | 'spawnSync' | 'exec' | 'execFile' | 'ChildProcess' | 'execSync' | 'execFileSync' | 'fork'>

type Done = (error: Error | null, stdout: unknown, stderr: unknown) => void

function spawnError(cause: unknown, call: string, [path, ...spawnargs]: string[]): CodedError {
  const { code, errno } = cause as CodedError
  return Object.assign(new Error(`${call} ${path} ${code}`, { cause }), { errno, code, syscall: `${call} ${path}`, path, spawnargs })
}

/** Sends output where the host's own goes. */
function inherit(output: Readable, fd: number): void {
  if (builtin) output.pipe(fd === 1 ? process.stdout : process.stderr)
  else output.setEncoding('utf8').on('data', (text: string) => console[fd === 1 ? 'log' : 'error'](text.replace(/\n$/, '')))
}

export class ChildProcess extends EventEmitter {
  pid?: number
  exitCode: number | null = null
  signalCode: string | null = null
  killed = false
  readonly spawnfile: string
  readonly spawnargs: string[]
  readonly stdin: Writable | null
  readonly stdout: Readable | null
  readonly stderr: Readable | null
  readonly stdio: [Writable | null, Readable | null, Readable | null]
  readonly #engine: Engine
  readonly #alive = new KeepAlive()
  readonly #outputs: Readable[] = []
  #signal = 'SIGKILL'
  #running = false

  constructor(engine: Engine, launch: Launch, options: Options) {
    super()
    this.#engine = engine
    this.spawnfile = launch.argv[0]
    this.spawnargs = launch.argv
    const stdio = stdioOf(options)
    this.stdin = stdio[0] === 'pipe' ? this.#input() : null
    this.stdout = this.#output(1, stdio[1])
    this.stderr = this.#output(2, stdio[2])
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

  #output(fd: number, kind: Stdio) {
    if (kind === 'ignore') return null
    const stream: Readable = new Readable({
      read: () => void this.#request<Uint8Array | null>('readOutput', { fd }).catch(() => null).then((data) => stream.push(data)),
      destroy: (error, done) => (this.#closePipe(fd), done(error)),
    })
    this.#outputs.push(stream)
    if (kind === 'inherit') inherit(stream, fd)
    return kind === 'pipe' ? stream : null
  }

  #closePipe(fd: number) {
    if (this.pid) this.#engine.tell('closePipe', { pid: this.pid, fd })
  }

  #failed(error: CodedError) {
    this.exitCode = error.errno ?? null
    for (const stream of [this.stdin, ...this.#outputs]) stream?.destroy()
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
    const outputs = this.#outputs.filter((stream) => !stream.closed)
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

  /** A signal that would end a process ends this one and all that it started. The others do nothing. */
  kill(signal?: string | number | null): boolean {
    const fatal = fatalSignal(signal ?? undefined)
    if (!this.#running || !fatal) return this.#running
    if (!this.killed) this.#signal = fatal
    this.#engine.tell('kill', { pid: this.pid })
    this.killed = true
    return true
  }

  ref(): void {
    this.#alive.set(true)
  }

  unref(): void {
    this.#alive.set(false)
  }
}

/** Gathers a child's output for exec and execFile. */
function collect(child: ChildProcess, cmd: string, { encoding = 'utf8', maxBuffer = 1 << 20, killSignal }: Options, done?: Done): ChildProcess {
  let failure: Error | undefined
  const outputs = [child.stdout, child.stderr].map((stream) => {
    const chunks: Uint8Array[] = []
    let room = maxBuffer
    stream?.on('data', (chunk: Uint8Array) => {
      chunks.push(chunk.subarray(0, Math.max(room, 0)))
      room -= chunk.length
      if (room >= 0) return
      failure ??= coded('ERR_CHILD_PROCESS_STDIO_MAXBUFFER', 'maxBuffer length exceeded', RangeError)
      child.kill(killSignal)
    })
    return chunks
  })
  child.on('error', (error) => (failure ??= error))
  return child.on('close', (code, signal) => {
    const [stdout, stderr] = outputs.map((chunks) => decode(Buffer.concat(chunks), encoding))
    if (code !== 0) failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), { code, signal, killed: child.killed })
    done?.(failure ? Object.assign(failure, { cmd }) : null, stdout, stderr)
  })
}

export function createChildProcess(session: () => { tree: Tree; shell: boolean }): ChildProcesses {
  function engine(): Engine {
    const { tree, shell } = session()
    if (!shell) throw notProvided('processes unless the session is opened with { shell: true }')
    return tree.engine
  }

  function launchIn(file: unknown, args: string[], options: Options): Launch {
    const launch = launchOf(file, args, options)
    return { ...launch, cwd: fromCwd(session().tree, launch.cwd) }
  }

  const start = (file: unknown, args: string[], options: Options) => new ChildProcess(engine(), launchIn(file, args, options), options)

  function executor(shell: boolean) {
    const run = (file: unknown, ...rest: unknown[]) => {
      const [args, given, done] = optionalArguments(rest)
      const options: Options = { ...given, shell: given.shell || shell, stdio: 'pipe' }
      return collect(start(file, args, options), [file, ...args].join(' '), options, done as Done)
    }
    const promised = (file: unknown, ...rest: unknown[]) => {
      let done: Done
      const result = new Promise((resolve, reject) => {
        done = (error, stdout, stderr) => (error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr }))
      })
      return Object.assign(result, { child: run(file, ...rest, done!) })
    }
    return Object.assign(run, { [Symbol.for('nodejs.util.promisify.custom')]: promised })
  }

  function spawnSync(file: unknown, ...rest: unknown[]) {
    const [args, options] = optionalArguments(rest)
    const launch = launchIn(file, args, options)
    const ready = engine()
    try {
      const result = ready.call<{ status: number; stdout: Uint8Array; stderr: Uint8Array }>('spawnSync', launch)
      const [stdout, stderr] = [result.stdout, result.stderr].map((data, i) => (launch.piped[i + 1] ? decode(data, options.encoding) : null))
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
    spawn(file: unknown, ...rest: unknown[]) {
      const [args, options] = optionalArguments(rest)
      return start(file, args, options)
    },
    spawnSync,
    exec: executor(true),
    execFile: executor(false),
    execSync: refuse('execSync'),
    execFileSync: refuse('execFileSync'),
    fork: refuse('fork'),
  } as unknown as ChildProcesses
}
