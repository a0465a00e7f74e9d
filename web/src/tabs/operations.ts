// What a connection can ask of a session: the other end of ../remote.
import { Buffer } from 'buffer'
import { piecesOf, type Kept } from '../archives.js'
import { ESTALE, systemError } from '../errors.js'
import { optionsOf, type Tree } from '../fs/args.js'
import { copySync } from '../fs/copy.js'
import { glob } from '../fs/glob.js'
import { syncCalls } from '../fs/paths.js'
import { events } from '../fs/watch.js'
import type { ArchiveMessage } from '../remote/connection.js'
import type { ExecMessage, ExecRequest } from '../remote/exec.js'
import { changingCalls, readingCalls } from '../remote/fs.js'
import type { Session } from '../session.js'

export interface StreamContext {
  /** Resolves once there is room for more. */
  send(message: unknown, bytes?: number): Promise<void>
  input?: ReadableStream<Uint8Array>
  signal: AbortSignal
}

type Call = (...args: never[]) => unknown
export type Lasting = (context: StreamContext, ...args: never[]) => Promise<void>

export interface Operations {
  /** They can be repeated. */
  reads: Record<string, Call>
  changes: Record<string, Call>
  lasting: Record<string, Lasting>
}

export function operationsOf(session: Session, tree: Tree): Operations {
  const fs = syncCalls(() => tree)
  const calls = { ...fs, cp: copySync.bind(null, fs) }
  const { snapshots } = session

  /** Opens a file for one call. With an inode number, it must still be that one. */
  function withFile<T>(path: string, flags: string, mode: unknown, ino: number | undefined, use: (fd: number, ino: number) => T): T {
    const fd = fs.open(path, flags, mode)
    try {
      const found = Number(fs.fstat(fd).ino)
      if (ino !== undefined && found !== ino) throw systemError(ESTALE, 'open', path)
      return use(fd, found)
    } finally {
      fs.close(fd)
    }
  }

  return {
    reads: {
      ...Object.fromEntries(readingCalls.map((name) => [name, calls[name]])),
      glob: (patterns, options) => [...glob(fs, patterns, options)],
      identify: (path: string) => withFile(path, 'r', null, undefined, (_, ino) => ino),
      readAt: (path: string, ino: number, position: number, length: number) => withFile(path, 'r', null, ino, (fd) => {
        const data = Buffer.allocUnsafe(length)
        return data.subarray(0, fs.read(fd, data, 0, length, position))
      }),
      flush: session.flush,
      status: session.status,
      listSnapshots: () => snapshots.list(),
      diff: (from, options) => snapshots.diff(from, options),
    },

    changes: {
      ...Object.fromEntries(changingCalls.map((name) => [name, calls[name]])),
      create: (path: string, flags: string, mode: unknown) => withFile(path, flags, mode, undefined, (_, ino) => ino),
      writeAt: (path: string, ino: number, position: number | null, data: Uint8Array) => withFile(path, 'r+', null, ino, (fd) => {
        fs.write(fd, data, 0, data.length, position ?? Number(fs.fstat(fd).size))
      }),
      compareAndWrite(path: string, expected: Buffer, data: Buffer) {
        const holds = fs.stat(path)!.size === expected.length && expected.equals(fs.readFile(path) as Buffer)
        if (holds) fs.writeFile(path, data)
        return holds
      },
      fork: session.fork,
      createSnapshot: (name) => snapshots.create(name),
      deleteSnapshot: (name) => snapshots.delete(name),
      pruneSnapshots: (options) => snapshots.prune(options),
      restoreSnapshot: (name, options) => snapshots.restore(name, options),
    },

    lasting: {
      exec: (context, request: ExecRequest) => exec(session, tree, context, request),

      // As changes, these would hold up every tab for as long as the server takes.
      push: async ({ send }, to, options) => send(await session.push(to, options)),
      pull: async ({ send }, from, options) => send(await session.pull(from, options)),

      async watch({ send, signal }, resumed: boolean, path: string, given: unknown) {
        const all = events(() => tree, path, { ...optionsOf(given), signal, ...(resumed && { throwIfNoEntry: false }) })
        if (resumed) void send({ eventType: 'rename', filename: null })
        for await (const event of all) await send(event)
      },

      async records({ send, signal }, resumed: boolean, path?: string) {
        const subscription = session.subscribe((record) => send({ ...record }), { path })
        if (resumed) void send({ kind: 'overflow' })
        await new Promise((resolve) => signal.addEventListener('abort', resolve))
        subscription.close()
      },

      importTar: (context, path: string) => session.importTar(context.input!, path, reportsTo(context)),

      async exportTar(context, path: string, kept: Kept) {
        for await (const piece of piecesOf(session.exportTarStream(path, { ...reportsTo(context), ...kept }))) {
          await context.send({ piece } satisfies ArchiveMessage, piece.length)
        }
      },
    },
  }
}

function reportsTo({ send, signal }: StreamContext) {
  return {
    signal,
    onProgress: (progress: { entries: number; bytes: number }) => void send({ progress } satisfies ArchiveMessage),
    onSkipped: (path: string, what: string) => void send({ skipped: [path, what] } satisfies ArchiveMessage),
  }
}

function launcherFor({ mode, workspace }: ExecRequest): string[] {
  if (mode === undefined || mode === 'danger-full-access') return []
  const writable = mode === 'workspace-write' ? ['--rw', '/tmp', '--rw', workspace!] : []
  return ['landlock-run', '--ro', '/', '--rw', '/dev/null', ...writable, '--']
}

async function exec(session: Session, { engine }: Tree, { send, input, signal }: StreamContext, request: ExecRequest): Promise<void> {
  const [file, ...args] = [...launcherFor(request), ...request.argv]
  const { cwd = '/', env, timeout } = request
  const child = session.childProcess.spawn(file, args, { cwd, env, timeout, signal, stdio: [input ? 'pipe' : 'ignore', 'pipe', 'pipe'] })
  // The script may have ended, and left jobs that hold its output.
  signal.addEventListener('abort', () => engine.tell('kill', { pid: child.pid ?? 0 }))
  for (const [fd, output] of [[1, child.stdout!], [2, child.stderr!]] as const) {
    output.on('data', (data: Uint8Array) => {
      output.pause()
      void send({ fd, data } satisfies ExecMessage, data.length).then(() => output.resume())
    })
  }
  if (input) feed(input, child.stdin!).catch(() => {}) // a command need not read all of it
  const ending = await new Promise<ExecMessage>((resolve, reject) => {
    child.on('error', reject).on('close', (status, signal) => resolve({ status, signal }))
  })
  await session.flush()
  await send(ending)
}

async function feed(input: ReadableStream<Uint8Array>, stdin: NodeJS.WritableStream): Promise<void> {
  stdin.on('error', () => {}) // the write says so too
  for await (const piece of piecesOf(input)) {
    await new Promise<void>((resolve, reject) => stdin.write(piece, (error) => (error ? reject(error) : resolve())))
  }
  stdin.end()
}
