// JavaScript functions as commands of the shell.
import { Readable, Writable } from 'readable-stream'
import { badType, badValue, callable, object } from './checks.js'
import type { Engine } from './engine.js'
import { createFs, type FileSystem } from './fs/index.js'
import './stream-ticks.js'

/** One run of a command. */
export interface CommandProcess {
  /** Without the command's name. */
  args: string[]
  cwd: string
  env: Record<string, string>
  /** The tree under the process's grants, with its working directory and umask. It lasts until the process ends. */
  fs: FileSystem
  stdin: NodeJS.ReadableStream & AsyncIterable<Buffer>
  stdout: NodeJS.WritableStream
  stderr: NodeJS.WritableStream
  /** Aborts when the process ends, as it does when it is killed, and when its output fails. */
  signal: AbortSignal
}

/** Returns the exit status, or nothing for 0. What it throws is printed, with status 1. */
export type Command = (process: CommandProcess) => number | void | Promise<number | void>

/** What engine/command.go asks. */
interface Run {
  name: string
  tree: number
  args: string[]
  env: string[]
  cwd: string
  umask: number
}

export function checkCommands(commands: unknown): void {
  for (const [name, command] of Object.entries(object('commands', commands))) {
    if (!/^[^/\0]+$/.test(name) || name === 'landlock-run') throw badValue('commands', "must have bare names other than the launcher's", name)
    callable(`commands.${name}`, command)
  }
}

/** Later writes to a stream that has failed take no turn of the event loop, so the signal must tell first. */
function output(engine: Engine, tree: number, fd: number, life: AbortController): Writable {
  function write(data: Uint8Array, _encoding: string, done: (error?: Error) => void) {
    engine.request('commandWrite', { tree, fd, data }).then(() => done(), (error) => {
      life.abort(error)
      done(error)
    })
  }
  return new Writable({ write }).on('error', () => {}) // the sandbox fails a process whose output fails
}

const drained = (stream: Writable) => new Promise((resolve) => (stream.closed ? resolve(null) : stream.on('close', resolve).end()))

async function run(engine: Engine, command: Command, { name, tree: id, args, env, cwd, umask }: Run, life: AbortController): Promise<number> {
  const { signal } = life
  const tree = { engine, id, umask }
  const stdin: Readable = new Readable({
    read: () => void engine.request('commandRead', { tree: id }).then((data) => stdin.push(data), (error) => stdin.destroy(error)),
  })
  const [stdout, stderr] = [output(engine, id, 1, life), output(engine, id, 2, life)]
  const variables = Object.fromEntries(env.map((pair) => pair.split(/=(.*)/s, 2)))
  try {
    const status = (await command({ args, cwd, env: variables, fs: createFs(() => tree), stdin, stdout, stderr, signal } as CommandProcess)) ?? 0
    if (!Number.isInteger(status)) throw badType('status', 'an integer', status)
    return status & 0xff
  } catch (error) {
    stderr.write(`${name}: ${(error as Error)?.message ?? error}\n`)
    return 1
  } finally {
    await Promise.all([drained(stdout), drained(stderr)])
  }
}

/** Returns what engine/command.go needs to run them. */
export function serveCommands(engine: Engine, given: Record<string, Command>) {
  const commands = new Map(Object.entries(given))
  const running = new Map<number, AbortController>()
  function end(tree: number) {
    running.get(tree)?.abort()
    running.delete(tree)
  }
  return {
    names: [...commands.keys()],
    ended: engine.listen(end, () => [...running.keys()].forEach(end)),
    listener: engine.serve((asked: Run) => {
      const controller = new AbortController()
      running.set(asked.tree, controller)
      return run(engine, commands.get(asked.name)!, asked, controller)
    }),
  }
}
