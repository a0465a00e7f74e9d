import type * as node from 'node:fs'
import { nextTask } from '../platform.js'
import { optionsOf, textOf, type Tree } from './args.js'
import { takeCallback, withCallback, type Call } from './async.js'
import { constants } from './constants.js'
import { copyAsync, copySync } from './copy.js'
import { Dir } from './dir.js'
import { syncCalls } from './paths.js'
import { createPromises, readArguments } from './promises.js'
import { Dirent, Stats } from './stats.js'
import { ReadStream, WriteStream } from './streams.js'
import { events, FSWatcher, StatWatcher, watchCalls } from './watch.js'

/** node:fs, with Node's own types. */
export type FileSystem = Omit<typeof node, 'lchmod' | 'lchmodSync' | 'openAsBlob' | 'StatsFs'> & {
  FSWatcher: abstract new () => node.FSWatcher
  StatWatcher: abstract new () => node.StatWatcher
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
  const opendir = (path: unknown, options?: unknown) =>
    new Dir(textOf(path), fs.readdir(path, { ...optionsOf(options), withFileTypes: true }, 'opendir') as Dirent[])
  const all: Record<string, Call> = { ...fs, opendir, cp: copySync.bind(null, fs) }
  const close = withCallback(fs.close)
  const exists = (path: unknown, callback: (found: boolean) => void) => withCallback(fs.exists)(path, (_: null, found: boolean) => callback(found))

  return {
    ...Object.fromEntries(Object.entries(all).flatMap(([name, call]) => [[`${name}Sync`, call], [name, withCallback(call)]])),
    ...watchCalls(tree),
    constants, Dir, Dirent, Stats, ReadStream, WriteStream, FSWatcher, StatWatcher,
    F_OK: constants.F_OK, R_OK: constants.R_OK, W_OK: constants.W_OK, X_OK: constants.X_OK,
    promises: createPromises(fs, opendir, events.bind(null, tree)),
    createReadStream: (path: unknown, options?: unknown) => new ReadStream(fs, path, options),
    createWriteStream: (path: unknown, options?: unknown) => new WriteStream(fs, path, options),
    realpathSync: Object.assign(fs.realpath, { native: fs.realpath }),
    realpath: Object.assign(withCallback(fs.realpath), { native: withCallback(fs.realpath) }),
    exists: Object.assign(exists, { [promisify]: async (path: unknown) => fs.exists(path) }),
    close: (fd: unknown, callback = rethrow) => close(fd, callback),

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
    readv: transfer((fd, buffers, at) => [fs.readv(fd, buffers as unknown[], at), buffers], 'bytesRead', 'buffers'),
    writev: transfer((fd, buffers, at) => [fs.writev(fd, buffers as unknown[], at), buffers], 'bytesWritten', 'buffer'),
  } as unknown as FileSystem
}

function rethrow(error: Error | null): void {
  if (error) throw error
}
