// node:fs/promises over a transport. No call holds a descriptor, so each can go to a new owner.
import type * as node from 'node:fs/promises'
import { abortSignal, badType, badValue, checkKeys, integer } from '../checks.js'
import { checkSignal, notProvided } from '../errors.js'
import { encode, flagsOf, nameOf, viewOf } from '../fs/args.js'
import { constants } from '../fs/constants.js'
import type { FileSystem } from '../fs/index.js'
import { following, type Transport } from './transport.js'

/** The calls that change nothing, and those that do. */
export const readingCalls = ['access', 'lstat', 'readdir', 'readFile', 'readlink', 'realpath', 'stat', 'statfs'] as const
export const changingCalls = [
  'appendFile', 'chmod', 'chown', 'copyFile', 'cp', 'lchown', 'link', 'lutimes', 'mkdir', 'mkdtemp', 'rename', 'rm', 'rmdir', 'symlink',
  'truncate', 'unlink', 'utimes', 'writeFile',
] as const

type Path = string | URL | Uint8Array
type Data = string | ArrayBufferView
type Shared = (typeof readingCalls)[number] | (typeof changingCalls)[number] | 'constants' | 'watch'

export interface RemoteFileSystem extends Pick<typeof node, Shared> {
  glob: FileSystem['promises']['glob']
  /** A file's bytes from `start` to `end`, inclusive. It fails if the path comes to name another file. */
  readStream(path: Path, options?: { start?: number; end?: number }): ReadableStream<Uint8Array>
  /** `flags` are as for open, by default "w". All is durable once it has closed. It fails as readStream does. */
  writeStream(path: Path, options?: { flags?: string; mode?: number }): WritableStream<Data>
  /** Writes a file only if it holds `expected`, in one step, and resolves to whether it did. */
  compareAndWrite(path: Path, expected: Data, data: Data): Promise<boolean>
}

const pieceSize = 1 << 20
const writeAhead = 4 << 20

/** All that these calls have in Node. It passes over any other key, and callers such as isomorphic-git rely on that. */
const optionNames = [
  'bigint', 'cwd', 'dereference', 'encoding', 'errorOnExist', 'exclude', 'filter', 'flag', 'flush', 'force', 'ignore', 'maxQueue', 'maxRetries', 'mode',
  'overflow', 'persistent', 'preserveTimestamps', 'recursive', 'retryDelay', 'throwIfNoEntry', 'verbatimSymlinks', 'withFileTypes',
]

const isPlain = (value: unknown): value is Record<string, unknown> => Object.prototype.toString.call(value) === '[object Object]'

/** An argument as a transport takes it. */
function portable(argument: unknown): unknown {
  if (argument instanceof URL) return nameOf(argument)
  if (argument instanceof Date) return String(argument.getTime() / 1000) // a negative number would mean now
  if (!isPlain(argument)) return argument
  checkSignal(abortSignal('options.signal', argument.signal))
  const given = optionNames.filter((name) => argument[name] !== undefined)
  return Object.fromEntries(given.map((name) => [name, argument[name] instanceof URL ? nameOf(argument[name]) : argument[name]]))
}

const bytesOf = (data: unknown) => (typeof data === 'string' ? new TextEncoder().encode(data) : viewOf('data', data))

export function remoteFs(transport: Transport): RemoteFileSystem {
  async function call<T>(name: string, path: unknown, ...rest: unknown[]): Promise<T> {
    return transport.call(name, nameOf(path), ...rest.map(portable))
  }

  function readStream(path: Path, options: { start?: number; end?: number } = {}) {
    checkKeys(options, ['start', 'end'])
    let position = integer('start', options.start ?? 0)
    const end = options.end === undefined || options.end === Infinity ? Infinity : integer('end', options.end, position)
    let ino: number
    return new ReadableStream<Uint8Array>({
      async start() {
        ino = await call('identify', path)
      },
      async pull(controller) {
        const data = await call<Uint8Array>('readAt', path, ino, position, Math.min(pieceSize, end + 1 - position))
        position += data.length
        if (data.length > 0) controller.enqueue(data)
        if (data.length === 0 || position > end) controller.close()
      },
    })
  }

  function writeStream(path: Path, options: { flags?: string; mode?: number } = {}) {
    checkKeys(options, ['flags', 'mode'])
    const { flags = 'w', mode } = options
    const bits = flagsOf(flags)
    if (!(bits & (constants.O_WRONLY | constants.O_RDWR))) throw badValue('flags', 'must allow writing', flags)
    const unanswered: { size: number; answer: Promise<unknown> }[] = []
    let [ino, sent, answered] = [0, 0, 0]
    async function catchUp(allowed: number) {
      while (sent - answered > allowed) {
        const { size, answer } = unanswered.shift()!
        await answer
        answered += size
      }
    }
    return new WritableStream<Data>({
      async start() {
        ino = await call('create', path, flags, mode)
      },
      async write(data) {
        const bytes = bytesOf(data)
        for (let at = 0; at < bytes.length; at += pieceSize) {
          const piece = bytes.subarray(at, at + pieceSize)
          const answer = call('writeAt', path, ino, bits & constants.O_APPEND ? null : sent, piece)
          answer.catch(() => {}) // catchUp throws it
          unanswered.push({ size: piece.length, answer })
          sent += piece.length
          await catchUp(writeAhead)
        }
      },
      close: () => catchUp(0),
    })
  }

  /** As in Node, the data may be a stream or an iterable. */
  function writer(name: string, usualFlag: string) {
    return async (path: Path, data: unknown, given?: unknown) => {
      if (typeof data === 'string' || ArrayBuffer.isView(data)) return call(name, path, data, given)
      if (!(Symbol.asyncIterator in Object(data) || Symbol.iterator in Object(data))) throw badType('data', 'a string, bytes or an iterable of them', data)
      const options = isPlain(given) ? given : { encoding: given }
      const { encoding, flag, mode } = portable(options) as { encoding?: string; flag?: string; mode?: number }
      const file = writeStream(path, { flags: flag ?? usualFlag, mode }).getWriter()
      for await (const chunk of data as AsyncIterable<Data>) {
        checkSignal(options.signal as AbortSignal | undefined)
        await file.write(encode('data', chunk, encoding))
      }
      await file.close()
    }
  }

  async function* watch(path: Path, given: { signal?: AbortSignal } = {}) {
    yield* following(transport, 'watch', [nameOf(path), portable(given)], given?.signal)
  }

  const refuse = (what: string) => () => Promise.reject(notProvided(what))

  return {
    ...Object.fromEntries([...readingCalls, ...changingCalls].map((name) => [name, (path: Path, ...rest: unknown[]) => call(name, path, ...rest)])),
    constants, readStream, writeStream, watch,
    writeFile: writer('writeFile', 'w'),
    appendFile: writer('appendFile', 'a'),
    compareAndWrite: async (path: Path, expected: Data, data: Data) => call('compareAndWrite', path, bytesOf(expected), bytesOf(data)),
    async *glob(patterns: unknown, options?: unknown) {
      yield* await transport.call<unknown[]>('glob', patterns, portable(options))
    },
    open: refuse('file handles over a connection; use readStream and writeStream'),
    opendir: refuse('opendir over a connection; use readdir'),
  } as unknown as RemoteFileSystem
}
