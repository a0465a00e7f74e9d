// The synchronous calls on paths.
import { Buffer } from 'buffer'
import path from 'path-browserify'
import { boolean, integer, maxUint32, oneOf } from '../checks.js'
import type { Exports, Name } from '../engine.js'
import { checkSignal, coded, EACCES, EEXIST, EFBIG, EISDIR, ENOENT, ENOTDIR, systemError } from '../errors.js'
import { deprecated } from '../platform.js'
import {
  checkOwner, decode, decodeName, encode, lengthOf, mkdirOptions, modeBitsOf, modeOf, mtimeOf, nameOf, optionsOf, refusal, removalOptions, textOf,
  type Options, type Tree,
} from './args.js'
import { constants } from './constants.js'
import { descriptorCalls } from './descriptors.js'
import { Dir } from './dir.js'
import { Dirent, statfsOf, statsOf } from './stats.js'

export type Calls = ReturnType<typeof syncCalls>

/** path.resolve, from the working directory of a tree. */
export function absolute(fs: { realpath(target: string): unknown }, ...names: string[]): string {
  return names.some(path.isAbsolute) ? path.resolve(...names) : path.resolve(String(fs.realpath('.')), ...names)
}

const recursiveRmdir = 'In future versions of Node.js, fs.rmdir(path, { recursive: true }) will be removed. Use fs.rm(path, { recursive: true }) instead'
const parentAt = (parentPath: string) => ({ parentPath, path: parentPath })
const noOptions = {}
const isFd = (target: unknown): target is number => typeof target === 'number' && target === (target | 0)

export function syncCalls(tree: () => Tree) {
  const fds = descriptorCalls(tree)

  /** Returns the export's result unchecked. */
  function attempt(call: keyof Exports, name: Name, argument = 0): number {
    const { engine, id } = tree()
    return engine.enter(id)[call](engine.name(name), argument)
  }

  function onPath(call: keyof Exports, syscall: string, target: unknown, argument = 0): number {
    const name = nameOf(target)
    return tree().engine.check(attempt(call, name, argument), syscall, name)
  }

  function onPaths(call: keyof Exports, from: Name, to: Name, argument = 0): void {
    const { engine, id } = tree()
    const go = engine.enter(id)
    const skip = engine.name(from)
    engine.check(go[call](skip, engine.name(to, skip), argument), call.toLowerCase(), from, to)
  }

  const output = (length: number) => tree().engine.output(length)

  function stat(call: 'stat' | 'lstat', target: unknown, options: unknown) {
    const { engine, id } = tree()
    const name = nameOf(target)
    const { bigint, throwIfNoEntry } = (options ?? noOptions) as Options
    const result = engine.enter(id)[call](engine.name(name))
    if (throwIfNoEntry === false && (result === -ENOENT || result === -ENOTDIR)) return undefined
    engine.check(result, call, name)
    return statsOf(engine.numbers, bigint)
  }

  function withFile<T>(target: unknown, flag: unknown, mode: unknown, use: (fd: number) => T): T {
    if (isFd(target)) return use(target)
    const fd = fds.open(target, flag, mode)
    try {
      return use(fd)
    } finally {
      fds.close(fd)
    }
  }

  function put(usual: 'w' | 'a', target: unknown, content: unknown, given: unknown): void {
    const options = optionsOf(given)
    const flag = options.flag || usual
    const flush = boolean('options.flush', options.flush ?? false)
    const data = encode('data', content, options.encoding)
    checkSignal(options.signal)
    if (isFd(target) || (flag !== 'w' && flag !== 'a')) {
      return withFile(target, flag, options.mode, (fd) => {
        fds.write(fd, data)
        if (flush) fds.fsync(fd)
      })
    }
    const { engine, id, umask } = tree()
    const name = nameOf(target)
    const mode = modeOf(options.mode ?? 0o666) & ~umask
    const write = engine.enter(id)[flag === 'w' ? 'writeFile' : 'appendFile'] // one commit, so no watcher sees it half done
    engine.check(engine.withData(name, data, (skip, size) => write(skip, size, mode)), 'open', name)
    if (flush) withFile(name, 'r', null, fds.fsync)
  }

  function readRest(fd: number): Buffer {
    const size = Number(fds.fstat(fd).size)
    if (size >= 2 ** 31) throw coded('ERR_FS_FILE_TOO_LARGE', `File size (${size}) is greater than 2 GiB`, RangeError)
    const data = Buffer.allocUnsafe(Math.max(1, size))
    return data.subarray(0, fds.read(fd, data))
  }

  function entries(dir: Name, options: Options, syscall: string): Dirent[] {
    const list = output(onPath('readdir', syscall, dir))
    const found = []
    for (let at = 0; at < list.length; at += 2 + list[at + 1]) {
      found.push(new Dirent(decodeName(list.subarray(at + 2, at + 2 + list[at + 1]), options), list[at] << 12, String(dir)))
    }
    return found
  }

  /** All beneath a directory, each with the way to it. It never enters a symlink that it is already in. */
  function descendants(top: string, syscall: string, followsLinks: boolean): { dir: string; entry: Dirent }[] {
    const found = []
    const queue = [{ dir: '', links: [] as unknown[] }]
    for (const { dir, links } of queue) {
      for (const entry of entries(dir ? `${top}/${dir}` : top, {}, syscall)) {
        const name = dir + entry.name
        found.push({ dir, entry })
        if (entry.isDirectory()) queue.push({ dir: `${name}/`, links })
        if (!followsLinks || !entry.isSymbolicLink() || attempt('stat', `${top}/${name}/`) < 0) continue
        const link = stat('lstat', `${top}/${name}`, null)?.ino
        if (!links.includes(link)) queue.push({ dir: `${name}/`, links: [...links, link] })
      }
    }
    return found
  }

  /** The directories that mkdir -p would have to make start with this one. */
  function firstMissing(dir: string): string | undefined {
    const upward: string[] = []
    for (; dir !== upward.at(-1); dir = path.dirname(dir)) upward.push(dir)
    let [missing, found] = [-1, upward.length]
    while (found - missing > 1) { // in growing steps and then by halves, as each look costs the whole depth
      const next = Math.min(2 * missing + 2, (missing + found) >> 1)
      if (attempt('stat', upward[next]) === -ENOENT) missing = next
      else found = next
    }
    return upward[missing]
  }

  /** Of the recursive forms that give types, Node has only readdirSync and the callback form enter symlinks. */
  function readdir(target: unknown, options: Options, syscall: string, followsLinks: boolean) {
    const top = nameOf(target)
    const recursive = boolean('options.recursive', options.recursive ?? false)
    if (!recursive) return options.withFileTypes ? entries(top, options, syscall) : entries(top, options, syscall).map(({ name }) => name)
    const found = descendants(String(top), syscall, followsLinks || !options.withFileTypes)
    const encoded = (name: string) => (options.encoding ? decodeName(Buffer.from(name), options) : name)
    if (!options.withFileTypes) return found.map(({ dir, entry }) => encoded(dir + entry.name))
    return found.map(({ dir, entry }) => Object.assign(entry, { name: encoded(String(entry.name)) }, dir && parentAt(path.join(String(top), dir.slice(0, -1)))))
  }

  function mkdtemp(prefix: unknown, given?: unknown) {
    const options = optionsOf(given)
    const start = Buffer.from(nameOf(prefix, 'prefix'))
    for (;;) {
      const name = Buffer.concat([start, Buffer.from(Math.random().toString(36).slice(2, 8).padEnd(6, '0'))])
      const result = attempt('mkdir', name, 0o700 & ~tree().umask)
      if (result === -EEXIST) continue
      tree().engine.check(result, 'mkdtemp', `${start}XXXXXX`)
      return decodeName(name, options)
    }
  }

  function rm(target: unknown, given?: unknown): void {
    const { force, recursive } = removalOptions(given)
    boolean('options.force', force)
    const stats = stat('lstat', target, { throwIfNoEntry: !force })
    if (stats?.isDirectory() && !recursive) {
      const name = textOf(target)
      throw refusal('EISDIR', EISDIR, 'rm', name, `Path is a directory: rm returned EISDIR (is a directory) ${name}`)
    }
    if (stats) onPath('removeAll', 'rm', target)
  }

  function realpath(target: unknown, given?: unknown, syscall = 'realpath') {
    const options = optionsOf(given)
    return decodeName(output(onPath('realpath', syscall, target)), options)
  }

  /** There is one owner, so it only checks. */
  function chown(call: 'stat' | 'lstat', syscall: string) {
    return (target: unknown, uid: unknown, gid: unknown): void => {
      const name = nameOf(target)
      checkOwner(uid, gid)
      onPath(call, syscall, name)
    }
  }

  return {
    ...fds,
    mkdtemp,
    realpath,
    rm,
    stat: (target: unknown, options?: unknown) => stat('stat', target, options),
    lstat: (target: unknown, options?: unknown) => stat('lstat', target, options),
    writeFile: (target: unknown, data: unknown, options?: unknown) => put('w', target, data, options),
    appendFile: (target: unknown, data: unknown, options?: unknown) => put('a', target, data, options),
    unlink: (target: unknown) => void onPath('unlink', 'unlink', target),
    rename: (from: unknown, to: unknown) => onPaths('rename', nameOf(from, 'oldPath'), nameOf(to, 'newPath')),
    link: (from: unknown, to: unknown) => onPaths('link', nameOf(from, 'existingPath'), nameOf(to, 'newPath')),
    copyFile: (from: unknown, to: unknown, mode?: unknown) => // a copy always shares its content, as a clone does
      onPaths('copyFile', nameOf(from, 'src'), nameOf(to, 'dest'), modeBitsOf(mode) & constants.COPYFILE_EXCL),
    chmod: (target: unknown, mode: unknown) => void onPath('chmod', 'chmod', nameOf(target), modeOf(mode)),
    chown: chown('stat', 'chown'),
    lchown: chown('lstat', 'lchown'),
    utimes: (target: unknown, atime: unknown, mtime: unknown) => void onPath('utimes', 'utime', nameOf(target), mtimeOf(atime, mtime)),
    lutimes: (target: unknown, atime: unknown, mtime: unknown) => void onPath('lutimes', 'lutime', nameOf(target), mtimeOf(atime, mtime)),
    readdir: (target: unknown, options?: unknown, followsLinks?: unknown) => readdir(target, optionsOf(options), 'scandir', followsLinks === true),

    symlink(target: unknown, at: unknown, type?: unknown): void {
      oneOf('type', type, ['dir', 'file', 'junction', null, undefined]) // only Windows tells them apart
      onPaths('symlink', nameOf(target, 'target'), nameOf(at))
    },

    truncate(target: unknown, length?: unknown): void {
      const size = lengthOf(length)
      withFile(target, 'r+', null, (fd) => fds.ftruncate(fd, size))
    },

    readlink(target: unknown, given?: unknown) {
      const options = optionsOf(given)
      return decodeName(output(onPath('readlink', 'readlink', target)), options)
    },

    exists(target: unknown): boolean {
      try {
        return attempt('stat', nameOf(target)) >= 0
      } catch (error) {
        if (error instanceof TypeError) return false
        throw error
      }
    },

    /** Modes are not enforced, so it answers as for root. */
    access(target: unknown, mode?: unknown): void {
      const wanted = modeBitsOf(mode)
      onPath('stat', 'access', target)
      const stats = statsOf(tree().engine.numbers)
      if (wanted & constants.X_OK && stats.isFile() && !(Number(stats.mode) & 0o111)) throw systemError(EACCES, 'access', nameOf(target))
    },

    readFile(target: unknown, given?: unknown) {
      const { encoding, flag = 'r', signal } = optionsOf(given)
      checkSignal(signal)
      const result = isFd(target) || flag !== 'r' ? undefined : attempt('readFile', nameOf(target))
      if (result === undefined || result === -EFBIG) { // only a small file comes in one call
        const data = withFile(target, flag, null, readRest)
        return encoding ? decode(data, encoding) : data
      }
      const { engine } = tree()
      return decode(output(result === -EISDIR ? engine.check(result, 'read') : engine.check(result, 'open', nameOf(target))), encoding)
    },

    opendir(target: unknown, given?: unknown): Dir {
      const name = nameOf(target)
      const { encoding, recursive, bufferSize = 32 } = optionsOf(given)
      integer('options.bufferSize', bufferSize, 1, maxUint32) // all is read at once, which no caller can tell
      return new Dir(String(name), readdir(name, { encoding, recursive: Boolean(recursive), withFileTypes: true }, 'opendir', false) as Dirent[])
    },

    mkdir(target: unknown, given?: unknown): string | undefined {
      const { recursive, mode } = mkdirOptions(given)
      const name = nameOf(target)
      const first = recursive ? firstMissing(String(name)) : undefined
      const result = attempt(recursive ? 'mkdirAll' : 'mkdir', name, mode & ~tree().umask)
      // Go says ENOTDIR where the last name is a file; Node says that it exists.
      tree().engine.check(result === -ENOTDIR && recursive ? attempt('mkdir', name) : result, 'mkdir', name)
      return first
    },

    mkdtempDisposable(prefix: unknown, options?: unknown) {
      const made = mkdtemp(prefix, options)
      const place = absolute({ realpath }, String(made)) // the working directory may change
      const remove = () => rm(place, { recursive: true, force: true })
      return { path: made, remove, [Symbol.dispose]: remove }
    },

    rmdir(target: unknown, options?: unknown): void {
      const name = nameOf(target)
      const { recursive } = removalOptions(options)
      if (recursive) deprecated('DEP0147', recursiveRmdir)
      const whole = recursive && stat('lstat', name, null)?.isDirectory()
      onPath(whole ? 'removeAll' : 'rmdir', 'rmdir', name)
    },

    statfs(target: unknown, options?: unknown) {
      onPath('statfs', 'statfs', target)
      return statfsOf(tree().engine.numbers, (options as Options | undefined)?.bigint)
    },
  }
}
