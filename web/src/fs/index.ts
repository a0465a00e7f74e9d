import type * as node from 'node:fs'
import { callable, object, string } from '../checks.js'
import { deprecated, nextTask } from '../platform.js'
import { secondsOf, textOf, type Tree } from './args.js'
import { abortableCallback, takeCallback, withCallback, withPromise, type Call } from './async.js'
import { constants } from './constants.js'
import { copyAsync, copySync } from './copy.js'
import { Dir } from './dir.js'
import { glob, type GlobOptions } from './glob.js'
import { readArguments } from './handle.js'
import { absolute, syncCalls } from './paths.js'
import { createPromises } from './promises.js'
import { Dirent, Stats } from './stats.js'
import { ReadStream, streamMaker, WriteStream, type StreamCalls } from './streams.js'
import { events, FSWatcher, StatWatcher, watchCalls } from './watch.js'

type Patterns = string | readonly string[]
type Typed = GlobOptions<node.Dirent> & { withFileTypes: true }
type Answer<T> = (error: NodeJS.ErrnoException | null, matches: T[]) => void

/** node:fs, with Node's own types. Those of glob are here, because Node 20 has none. */
export type FileSystem = Omit<typeof node, 'lchmod' | 'lchmodSync' | 'StatsFs'> & {
  FSWatcher: abstract new () => node.FSWatcher
  StatWatcher: abstract new () => node.StatWatcher
  globSync(patterns: Patterns, options: Typed): node.Dirent[]
  globSync(patterns: Patterns, options?: GlobOptions): string[]
  glob(patterns: Patterns, options: Typed, callback: Answer<node.Dirent>): void
  glob(patterns: Patterns, options: GlobOptions, callback: Answer<string>): void
  glob(patterns: Patterns, callback: Answer<string>): void
  promises: {
    glob(patterns: Patterns, options: Typed): AsyncIterableIterator<node.Dirent>
    glob(patterns: Patterns, options?: GlobOptions): AsyncIterableIterator<string>
  }
}

const promisify = Symbol.for('nodejs.util.promisify.custom')

/** The callback form of read and its kin, whose callbacks also get the buffer. */
function transfer(call: (...args: unknown[]) => [number, unknown], countName: string, bufferName: string) {
  const promised = async (...args: unknown[]) => {
    const [count, buffer] = call(...args)
    return { [countName]: count, [bufferName]: buffer }
  }
  return Object.assign(withCallback(call, true), { [promisify]: promised })
}

/** Makes a node:fs over the tree that the function returns at each call. */
export function createFs(tree: () => Tree): FileSystem {
  const fs = syncCalls(tree)
  // Unlike the native one, Node's own realpath drops each ".." before it follows any link.
  const realpath = (target: unknown, options?: unknown) => fs.realpath(absolute(fs, textOf(target)), options, 'lstat')
  const nativeRealpath = (target: unknown, options?: unknown) => fs.realpath(target, options)
  const { mkdtempDisposable, ...inBothForms } = fs
  const all: Record<string, Call> = {
    ...inBothForms,
    readdir: (target: unknown, options?: unknown) => fs.readdir(target, options, true),
    cp: copySync.bind(null, fs),
    glob: (patterns: unknown, options?: unknown) => [...glob(fs, patterns, options)],
  }
  const [close, opendir] = [withCallback(fs.close), withCallback(fs.opendir)]
  function existsSync(target: unknown) {
    const isPath = typeof target === 'string' || target instanceof Uint8Array || target instanceof URL
    if (!isPath) deprecated('DEP0187', 'Passing invalid argument types to fs.existsSync is deprecated')
    return fs.exists(target)
  }
  const exists = (target: unknown, callback: (found: boolean) => void) =>
    withCallback(fs.exists)(target, callable('cb', callback) && ((_: null, found: boolean) => callback(found)))
  // Streams call this very object, so that they follow whoever patches it.
  const reader = streamMaker(ReadStream, (): StreamCalls => module as StreamCalls)
  const writer = streamMaker(WriteStream, (): StreamCalls => module as StreamCalls)

  const module: object = {
    ...Object.fromEntries(Object.entries(all).flatMap(([name, call]) => [[`${name}Sync`, call], [name, withCallback(call)]])),
    ...Object.fromEntries(['readFile', 'writeFile', 'appendFile', 'stat'].map((name) => [name, abortableCallback(all[name])])),
    ...watchCalls(tree, fs),
    constants, Dir, Dirent, Stats, FSWatcher, StatWatcher,
    ReadStream: reader, FileReadStream: reader, WriteStream: writer, FileWriteStream: writer,
    createReadStream: reader, createWriteStream: writer,
    F_OK: constants.F_OK, R_OK: constants.R_OK, W_OK: constants.W_OK, X_OK: constants.X_OK,
    promises: createPromises(fs, events.bind(null, tree)),
    realpathSync: Object.assign(realpath, { native: nativeRealpath }),
    realpath: Object.assign(withCallback(realpath), { native: withCallback(nativeRealpath) }),
    mkdtempDisposableSync: mkdtempDisposable,
    existsSync,
    exists: Object.assign(exists, { [promisify]: async (target: unknown) => fs.exists(target) }),
    close: (fd: unknown, callback = rethrow) => close(fd, callback),
    opendir: (...args: unknown[]) => opendir(...args.slice(0, -1), callable('callback', args.at(-1))),
    _toUnixTimestamp: secondsOf,

    openAsBlob(file: unknown, options: unknown = {}) {
      const type = string('options.type', object('options', options).type || '')
      return withPromise((name: string) => new Blob([fs.readFile(name) as BlobPart], { type }))(textOf(file))
    },

    cp(...args: unknown[]) {
      const callback = takeCallback(args)
      const answer = (error: Error | null) => nextTask(() => callback(error))
      copyAsync(fs, args[0], args[1], args[2]).then(() => answer(null), answer)
    },

    read: transfer((fd, ...args) => {
      const [buffer, ...rest] = readArguments(args)
      return [fs.read(fd, buffer, ...rest), buffer]
    }, 'bytesRead', 'buffer'),
    write: transfer((fd, data, ...rest) => [fs.write(fd, data, ...rest), data], 'bytesWritten', 'buffer'),
    readv: transfer((fd, buffers, at) => [fs.readv(fd, buffers, at), buffers], 'bytesRead', 'buffers'),
    writev: transfer((fd, buffers, at) => [fs.writev(fd, buffers, at), buffers], 'bytesWritten', 'buffer'),
  }
  return module as FileSystem
}

function rethrow(error: Error | null): void {
  if (error) throw error
}
