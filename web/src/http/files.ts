// The calls of node:fs on paths, as requests. Relative paths start at "/".
import { Buffer } from 'buffer'
import path from 'path-browserify'
import { boolean, oneOf } from '../checks.js'
import { codeOf, EACCES, EEXIST, EINVAL, EISDIR, ENOTDIR, errnoOf, ESTALE, notProvided, systemError } from '../errors.js'
import {
  checkOwner, decode, decodeName, encode, flagsOf, lengthOf, mkdirOptions, modeBitsOf, modeOf, mtimeOf, nameOf, optionsOf, refusal, removalOptions,
  textOf, type Options,
} from '../fs/args.js'
import { constants } from '../fs/constants.js'
import { copyAsync } from '../fs/copy.js'
import { Dirent, statfsOf, statsOf } from '../fs/stats.js'
import { bytesOf, failure, field, hasCause, list, timeOf, timeText, type Endpoint, type Entry, type Info, type Name, type Problem } from './wire.js'

const { O_APPEND, O_CREAT, O_EXCL, O_TRUNC, S_IFDIR, S_IFLNK, S_IFREG } = constants
const umask = 0o022
const types = { file: S_IFREG, directory: S_IFDIR, symlink: S_IFLNK }

export const direntOf = (entry: Entry, parent: string, options: Options = {}) =>
  new Dirent(decodeName(bytesOf(entry.name, entry.name_base64), options), types[entry.type], parent)

export function statsOfEntry(entry: Entry, bigint?: unknown) {
  const mode = types[entry.type] | parseInt(entry.mode, 8)
  return statsOf([entry.inode, mode, entry.links, entry.size, Math.ceil(entry.allocated / 512), ...timeOf(entry.mtime), ...timeOf(entry.ctime)], bigint)
}

/** It is not cleaned, since "link/.." is not ".". */
export function rooted(target: unknown): Name {
  const name = nameOf(target)
  if (name.length === 0) throw failure({ code: 'ENOENT', message: 'the path is empty' })
  if (typeof name !== 'string') return Buffer.concat([Buffer.from('/'), name])
  return name.startsWith('/') ? name : `/${name}`
}

/** Gives an error of the file system the shape that Node gives it. */
export function asNode(error: unknown, syscall: string, path?: unknown, dest?: unknown): unknown {
  const errno = errnoOf(codeOf(error))
  const isPlain = (error as Partial<Problem>).causes?.length === 0
  return errno && isPlain ? Object.assign(systemError(errno, syscall, path, dest), { cause: error }) : error
}

export const isMissing = (error: unknown) => ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '')

function unlessMissing<T>(result: Promise<T>): Promise<T | undefined> {
  return result.catch((error) => (isMissing(error) ? undefined : Promise.reject(error)))
}

const inodeIn = (version: string | null) => parseInt(String(version).replace(/^(W\/)?"/, ''), 16)

export function fileCalls(session: Endpoint) {
  const look = async (target: unknown, follow: boolean) => session.json<Entry>('GET', 'stat', { operand: rooted(target), query: { follow } })

  async function edit(op: string, target: unknown, rest: object = {}): Promise<void> {
    const { refused } = await session.json<{ refused: Problem[] }>('POST', 'edits', { json: { edits: [{ op, ...field('path', rooted(target)), ...rest }] } })
    if (refused.length > 0) throw failure(refused[0])
  }

  async function stat(target: unknown, follow: boolean, given: unknown) {
    const { bigint, throwIfNoEntry } = (given ?? {}) as Options
    const entry = await (throwIfNoEntry === false ? unlessMissing(look(target, follow)) : look(target, follow))
    return entry && statsOfEntry(entry, bigint)
  }

  /** Opens, writes and closes as one commit, and resolves to the file's inode. */
  async function put(target: unknown, data: Name, flag: unknown, mode: unknown): Promise<number> {
    const flags = flagsOf(flag)
    if (!(flags & O_CREAT && flags & (O_TRUNC | O_APPEND | O_EXCL))) throw notProvided(`the flag ${flag} over HTTP, where a file is replaced or appended to`)
    const request = { operand: rooted(target), body: data, query: { mode: (modeOf(mode ?? 0o666) & ~umask).toString(8) } }
    const headers = flags & O_EXCL ? { 'If-None-Match': '*' } : undefined
    try {
      return inodeIn((await session.json<{ version: string }>(flags & O_APPEND ? 'POST' : 'PUT', 'files', { ...request, headers })).version)
    } catch (error) {
      throw hasCause(error, 'changed') ? systemError(EEXIST, 'open', target) : error
    }
  }

  function writer(usualFlag: string) {
    return async (target: unknown, data: unknown, given?: unknown) => {
      const { encoding, flag, mode } = optionsOf(given)
      await put(target, encode('data', data, encoding), flag || usualFlag, mode)
    }
  }

  /** Resolves to whether the file still had the version. */
  async function putIf(method: string, target: unknown, body: Name, version: string): Promise<boolean> {
    const request = { operand: rooted(target), body, headers: { 'If-Match': `"${version}"` } }
    return session.json(method, 'files', request).then(() => true, (error) => (hasCause(error, 'changed') ? false : Promise.reject(error)))
  }

  /** The entries beneath a directory, each with the way to it. It never enters a symlink that it is already in. */
  async function descendants(target: unknown, depth: number, entersLinks: boolean, links: number[] = []): Promise<{ dir: string; entry: Entry }[]> {
    const [top, ...entries] = await list(session, rooted(target), { follow: true, depth })
    if (top.type !== 'directory') throw systemError(ENOTDIR, 'scandir', target)
    const start = top.path === '/' ? 1 : top.path.length + 1
    const found = []
    for (const entry of entries) {
      const dir = entry.path.slice(start, -entry.name.length)
      found.push({ dir, entry })
      if (!entersLinks || entry.type !== 'symlink' || links.includes(entry.inode)) continue
      const leadsTo = await look(entry.path, true).catch((error) => (isMissing(error) || codeOf(error) === 'ELOOP' ? undefined : Promise.reject(error)))
      if (leadsTo?.type !== 'directory') continue
      for (const inner of await descendants(entry.path, depth, true, [...links, entry.inode])) found.push({ ...inner, dir: `${dir}${entry.name}/${inner.dir}` })
    }
    return found
  }

  async function firstMissing(dir: string): Promise<string | undefined> {
    if (await unlessMissing(look(dir, true))) return undefined
    return path.dirname(dir) === dir ? dir : ((await firstMissing(path.dirname(dir))) ?? dir)
  }

  function chown(follow: boolean) {
    return async (target: unknown, uid: unknown, gid: unknown) => {
      checkOwner(uid, gid)
      await look(target, follow) // there is one owner, so it only checks
    }
  }

  const calls = {
    stat: (target: unknown, options?: unknown) => stat(target, true, options),
    lstat: (target: unknown, options?: unknown) => stat(target, false, options),
    writeFile: writer('w'),
    appendFile: writer('a'),
    chown: chown(true),
    lchown: chown(false),
    unlink: (target: unknown) => edit('unlink', target),
    rename: (from: unknown, to: unknown) => edit('rename', from, field('to', rooted(to))),
    link: (from: unknown, to: unknown) => edit('link', from, field('to', rooted(to))),
    chmod: (target: unknown, mode: unknown) => edit('chmod', target, { mode: modeOf(mode).toString(8) }),
    truncate: (target: unknown, length?: unknown) => edit('truncate', target, { size: lengthOf(length) }),
    utimes: (target: unknown, atime: unknown, mtime: unknown) => edit('chtimes', target, { mtime: timeText(mtimeOf(atime, mtime)) }),
    lutimes: (target: unknown, atime: unknown, mtime: unknown) => edit('lchtimes', target, { mtime: timeText(mtimeOf(atime, mtime)) }),
    copyFile: (from: unknown, to: unknown, mode?: unknown) =>
      edit(modeBitsOf(mode) & constants.COPYFILE_EXCL ? 'copy-new' : 'copy', from, field('to', rooted(to))),

    symlink(target: unknown, at: unknown, type?: unknown) {
      oneOf('type', type, ['dir', 'file', 'junction', null, undefined])
      return edit('symlink', at, field('to', nameOf(target, 'target')))
    },

    async access(target: unknown, mode?: unknown) {
      const wanted = modeBitsOf(mode)
      const entry = await look(target, true)
      if (wanted & constants.X_OK && entry.type === 'file' && !(parseInt(entry.mode, 8) & 0o111)) throw systemError(EACCES, 'access', target)
    },

    async readFile(target: unknown, given?: unknown) {
      const { encoding, flag = 'r' } = optionsOf(given)
      if (flagsOf(flag) & O_CREAT) await put(target, '', flag, undefined)
      const data = await session.bytes(await session.send('GET', 'files', { operand: rooted(target) }))
      return encoding ? decode(data, encoding) : data
    },

    async readdir(target: unknown, given?: unknown) {
      const options = optionsOf(given)
      const recursive = boolean('options.recursive', options.recursive ?? false)
      const found = await descendants(target, recursive ? -1 : 1, recursive && !options.withFileTypes)
      if (options.withFileTypes) return found.map(({ dir, entry }) => direntOf(entry, dir ? path.join(textOf(target), dir.slice(0, -1)) : textOf(target), options))
      return found.map(({ dir, entry }) => decodeName(Buffer.concat([Buffer.from(dir), bytesOf(entry.name, entry.name_base64)]), options))
    },

    async readlink(target: unknown, given?: unknown) {
      const entry = await look(target, false)
      if (entry.type !== 'symlink') throw systemError(EINVAL, 'readlink', target)
      return decodeName(bytesOf(entry.target, entry.target_base64), optionsOf(given))
    },

    async realpath(target: unknown, given?: unknown) {
      const entry = await look(target, true)
      return decodeName(bytesOf(entry.path, entry.path_base64), optionsOf(given))
    },

    async statfs(target: unknown, options?: unknown) {
      await look(target, true)
      const info = await session.json<Info>('GET', 'info')
      return statfsOf([info.bytes, info.max_bytes, info.entries, info.max_entries], (options as Options | undefined)?.bigint)
    },

    async mkdir(target: unknown, given?: unknown) {
      const { recursive, mode } = mkdirOptions(given)
      const settings = { mode: (mode & ~umask).toString(8) }
      if (!recursive) return edit('mkdir', target, settings)
      const first = await firstMissing(textOf(target))
      // Go says ENOTDIR where the last name is a file; Node says that it exists.
      await edit('mkdir-all', target, settings).catch((error) => (codeOf(error) === 'ENOTDIR' ? edit('mkdir', target, settings) : Promise.reject(error)))
      return first
    },

    async mkdtemp(prefix: unknown, given?: unknown): Promise<string | Buffer> {
      const name = textOf(prefix, 'prefix') + Math.random().toString(36).slice(2, 8).padEnd(6, '0')
      const made = await edit('mkdir', name, { mode: '700' }).then(() => true, (error) => (codeOf(error) === 'EEXIST' ? false : Promise.reject(error)))
      return made ? decodeName(Buffer.from(name), optionsOf(given)) : calls.mkdtemp(prefix, given)
    },

    async rm(target: unknown, given?: unknown) {
      const { force, recursive } = removalOptions(given)
      const stats = await calls.lstat(target, { throwIfNoEntry: !boolean('options.force', force) })
      if (stats?.isDirectory() && !recursive) throw refusal('EISDIR', EISDIR, 'rm', textOf(target), `Path is a directory: rm returned EISDIR (is a directory) ${target}`)
      if (stats) await edit(recursive ? 'remove-all' : 'unlink', target)
    },

    async rmdir(target: unknown, given?: unknown) {
      const whole = removalOptions(given).recursive && (await look(target, false)).type === 'directory'
      await edit(whole ? 'remove-all' : 'rmdir', target)
    },

    cp(from: unknown, to: unknown, options?: unknown): Promise<void> {
      const exists = async (target: string) => (await unlessMissing(look(target, true))) !== undefined
      return copyAsync({ ...shaped, exists } as never, String(rooted(from)), String(rooted(to)), options)
    },

    glob: async (patterns: unknown, options?: unknown) => (await import('./glob.js')).globOver(session, patterns, options),

    async compareAndWrite(target: unknown, expected: Uint8Array, data: Uint8Array) {
      for (;;) {
        const { size, version } = await look(target, true)
        if (size !== expected.length || !(await calls.readFile(target) as Buffer).equals(expected)) return false
        if (await putIf('PUT', target, data, version)) return true
      }
    },

    // The rest are the steps of ../remote/fs.ts's streams.
    identify: async (target: unknown) => (await look(target, true)).inode,
    create: (target: unknown, flags: unknown, mode: unknown) => put(target, '', flags, mode),

    async readAt(target: unknown, inode: number, position: number, length: number) {
      const request = { operand: rooted(target), headers: { Range: `bytes=${position}-${position + length - 1}` } }
      const response = await session.send('GET', 'files', request).catch((error) => (codeOf(error) === 'ERANGE' ? undefined : Promise.reject(error)))
      const data = response ? await session.bytes(response) : Buffer.alloc(0)
      const found = response ? inodeIn(response.headers.get('ETag')) : await calls.identify(target)
      if (found !== inode) throw systemError(ESTALE, 'open', target)
      return response?.status === 200 ? data.subarray(position, position + length) : data // a proxy may pass over a Range
    },

    async writeAt(target: unknown, inode: number, position: number | null, data: Uint8Array) {
      for (;;) {
        const entry = await look(target, true)
        if (entry.inode !== inode || entry.size !== (position ?? entry.size)) throw systemError(ESTALE, 'write', target)
        if (await putIf('POST', target, data, entry.version)) return
      }
    },
  }

  const shaped: Record<string, (...args: unknown[]) => Promise<unknown>> = {}
  for (const [name, call] of Object.entries(calls as Record<string, (...args: unknown[]) => unknown>)) {
    shaped[name] = async (...args) => {
      try {
        return await call(...args)
      } catch (error) {
        throw asNode(error, syscalls[name] ?? name.toLowerCase(), ...pathsOf(name, args))
      }
    }
  }
  return shaped
}

/** Where the system call in Node's errors is not the function's name. */
const syscalls: Record<string, string> = {
  readFile: 'open', writeFile: 'open', appendFile: 'open', truncate: 'open', compareAndWrite: 'open', identify: 'open', create: 'open',
  readAt: 'read', writeAt: 'write', readdir: 'scandir', utimes: 'utime', lutimes: 'lutime', rm: 'lstat',
}

export const pathsOf = (name: string, args: unknown[]) => args.slice(0, ['rename', 'link', 'symlink', 'copyFile', 'cp'].includes(name) ? 2 : 1)
