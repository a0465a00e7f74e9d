// The synchronous calls on paths.
import { Buffer } from 'buffer'
import path from 'path-browserify'
import type { Exports, Name } from '../engine.js'
import { checkSignal, coded, EACCES, EEXIST, ENOENT, systemError } from '../errors.js'
import {
  decode, decodeName, encode, integer, maskedMode, modeOf, nameOf, optionsOf, refusal, secondsOf, textOf, type Options, type Tree,
} from './args.js'
import { constants } from './constants.js'
import { descriptorCalls } from './descriptors.js'
import { Dirent, statsOf } from './stats.js'

const ENOTDIR = 20, EISDIR = 21, EFBIG = 27

export type Calls = ReturnType<typeof syncCalls>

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

  function onPaths(call: keyof Exports, source: unknown, target: unknown, argument = 0): void {
    const { engine, id } = tree()
    const [from, to, go] = [nameOf(source), nameOf(target), engine.enter(id)]
    const skip = engine.name(from)
    engine.check(go[call](skip, engine.name(to, skip), argument), call.toLowerCase(), from, to)
  }

  const output = (length: number) => tree().engine.output(length)

  function stat(call: 'stat' | 'lstat', target: unknown, options: unknown) {
    const { engine, id } = tree()
    const name = nameOf(target)
    const { bigint, throwIfNoEntry } = optionsOf(options)
    const result = engine.enter(id)[call](engine.name(name))
    if (throwIfNoEntry === false && (result === -ENOENT || result === -ENOTDIR)) return undefined
    engine.check(result, call, name)
    return statsOf(engine.numbers, bigint)
  }

  function withFile<T>(target: unknown, flag: unknown, mode: unknown, use: (fd: number) => T): T {
    if (typeof target === 'number') return use(target)
    const fd = fds.open(target, flag, mode)
    try {
      return use(fd)
    } finally {
      fds.close(fd)
    }
  }

  function put(usual: 'w' | 'a', target: unknown, content: unknown, given: unknown): void {
    const { encoding, flag: chosen, mode, flush, signal } = optionsOf(given)
    const flag = chosen || usual
    const data = encode(content, encoding)
    checkSignal(signal)
    if (typeof target === 'number' || (flag !== 'w' && flag !== 'a')) {
      return withFile(target, flag, mode, (fd) => void (fds.write(fd, data), flush && fds.fsync(fd)))
    }
    const { engine, id } = tree()
    const [name, bits] = [nameOf(target), maskedMode(mode, 0o666)]
    const write = engine.enter(id)[flag === 'w' ? 'writeFile' : 'appendFile'] // one commit, so no watcher sees it half done
    engine.check(engine.withData(name, data, (skip, size) => write(skip, size, bits)), 'open', name)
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

  /** All beneath a directory, by relative path. As Node does, it enters symlinks, but never one that it is already in. */
  function allNames(top: string, options: Options): (string | Buffer)[] {
    const names = []
    const queue = [{ dir: '', links: [] as unknown[] }]
    for (const { dir, links } of queue) {
      for (const entry of entries(dir ? `${top}/${dir}` : top, {}, 'scandir')) {
        const name = dir + entry.name
        names.push(options.encoding ? decodeName(Buffer.from(name), options) : name)
        if (entry.isDirectory()) queue.push({ dir: `${name}/`, links })
        if (!entry.isSymbolicLink() || attempt('stat', `${top}/${name}/`) < 0) continue
        const link = stat('lstat', `${top}/${name}`, null)?.ino
        if (!links.includes(link)) queue.push({ dir: `${name}/`, links: [...links, link] })
      }
    }
    return names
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

  return {
    ...fds,
    stat: (target: unknown, options?: unknown) => stat('stat', target, options),
    lstat: (target: unknown, options?: unknown) => stat('lstat', target, options),
    writeFile: (target: unknown, data: unknown, options?: unknown) => put('w', target, data, options),
    appendFile: (target: unknown, data: unknown, options?: unknown) => put('a', target, data, options),
    unlink: (target: unknown) => void onPath('unlink', 'unlink', target),
    rename: (from: unknown, to: unknown) => onPaths('rename', from, to),
    link: (from: unknown, to: unknown) => onPaths('link', from, to),
    symlink: (to: unknown, at: unknown) => onPaths('symlink', to, at),
    copyFile: (from: unknown, to: unknown, mode?: unknown) => onPaths('copyFile', from, to, integer('mode', mode ?? 0, 0, 7) & constants.COPYFILE_EXCL),
    chmod: (target: unknown, mode: unknown) => void onPath('chmod', 'chmod', target, modeOf(mode)),
    chown: (target: unknown) => void onPath('stat', 'chown', target),
    lchown: (target: unknown) => void onPath('lstat', 'lchown', target),
    utimes: (target: unknown, _atime: unknown, mtime: unknown) => void onPath('utimes', 'utime', target, secondsOf(mtime)),
    lutimes: (target: unknown, _atime: unknown, mtime: unknown) => void onPath('lutimes', 'lutime', target, secondsOf(mtime)),
    truncate: (target: unknown, size?: unknown) => withFile(target, 'r+', null, (fd) => fds.ftruncate(fd, size)),
    readlink: (target: unknown, options?: unknown) => decodeName(output(onPath('readlink', 'readlink', target)), optionsOf(options)),
    realpath: (target: unknown, options?: unknown, syscall = 'realpath') =>
      decodeName(output(onPath('realpath', syscall, target)), optionsOf(options)),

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
      const wanted = integer('mode', mode ?? 0, 0, 7)
      onPath('stat', 'access', target)
      const stats = statsOf(tree().engine.numbers)
      if (wanted & constants.X_OK && stats.isFile() && !(Number(stats.mode) & 0o111)) throw systemError(EACCES, 'access', nameOf(target))
    },

    readFile(target: unknown, given?: unknown) {
      const { encoding, flag = 'r', signal } = optionsOf(given)
      checkSignal(signal)
      const result = typeof target === 'number' || flag !== 'r' ? undefined : attempt('readFile', nameOf(target))
      if (result === undefined || result === -EFBIG) { // only a small file comes in one call
        const data = withFile(target, flag, null, readRest)
        return encoding ? decode(data, encoding) : data
      }
      const { engine } = tree()
      return decode(output(result === -EISDIR ? engine.check(result, 'read') : engine.check(result, 'open', nameOf(target))), encoding)
    },

    readdir(target: unknown, given?: unknown, syscall = 'scandir') {
      const options = optionsOf(given)
      const top = nameOf(target)
      if (options.recursive && !options.withFileTypes) return allNames(String(top), options)
      const found = entries(top, options, syscall)
      for (let i = 0; options.recursive && i < found.length; i++) {
        if (!found[i].isDirectory()) continue
        for (const entry of entries(path.join(found[i].parentPath, String(found[i].name)), options, syscall)) found.push(entry)
      }
      return options.withFileTypes ? found : found.map(({ name }) => name)
    },

    mkdir(target: unknown, given?: unknown): string | undefined {
      const { recursive, mode } = typeof given === 'object' ? optionsOf(given) : ({ mode: given } as Options)
      const first = recursive ? firstMissing(textOf(target)) : undefined
      const name = nameOf(target)
      const result = attempt(recursive ? 'mkdirAll' : 'mkdir', name, maskedMode(mode, 0o777))
      // Go says ENOTDIR where the last name is a file; Node says that it exists.
      tree().engine.check(result === -ENOTDIR && recursive ? attempt('mkdir', name) : result, 'mkdir', name)
      return first
    },

    mkdtemp(prefix: unknown, options?: unknown) {
      for (;;) {
        const name = textOf(prefix) + Math.random().toString(36).slice(2, 8).padEnd(6, '0')
        const result = attempt('mkdir', name, 0o700)
        if (result === -EEXIST) continue
        tree().engine.check(result, 'mkdtemp', `${textOf(prefix)}XXXXXX`)
        return decodeName(Buffer.from(name), optionsOf(options))
      }
    },

    rmdir(target: unknown, options?: unknown): void {
      const whole = optionsOf(options).recursive && stat('lstat', target, null)?.isDirectory()
      onPath(whole ? 'removeAll' : 'rmdir', 'rmdir', target)
    },

    rm(target: unknown, given?: unknown): void {
      const { force, recursive } = optionsOf(given)
      const stats = stat('lstat', target, { throwIfNoEntry: !force })
      if (stats?.isDirectory() && !recursive) {
        const name = textOf(target)
        throw refusal('EISDIR', EISDIR, 'rm', name, `Path is a directory: rm returned EISDIR (is a directory) ${name}`)
      }
      if (stats) onPath('removeAll', 'rm', target)
    },

    statfs(target: unknown, options?: unknown) {
      onPath('statfs', 'statfs', target)
      const [bytes, maxBytes, used, files] = tree().engine.numbers
      const free = Math.max(0, maxBytes - bytes) / 4096
      const fields = { type: 0, bsize: 4096, blocks: maxBytes / 4096, bfree: free, bavail: free, files, ffree: Math.max(0, files - used) }
      const convert = optionsOf(options).bigint ? BigInt : Number
      return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, convert(Math.floor(value))]))
    },
  }
}
