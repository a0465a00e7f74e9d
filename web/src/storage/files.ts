// Under Node, a session is the files FILE and FILE.vfsmirror-spare.
import { badType, badValue } from '../checks.js'
import { codeOf, notProvided } from '../errors.js'
import { builtin } from '../platform.js'
import { lock, lockFlags } from './lock.js'
import type { Access, Claim, Storage, StoreFile } from './storage.js'

export const spareSuffix = '.vfsmirror-spare'

function node() {
  if (!builtin) throw notProvided('files outside Node; in a Worker, give a name')
  return { fs: builtin('node:fs'), path: builtin('node:path'), url: builtin('node:url') }
}

export function listFiles(directory: string): string[] {
  const { fs, path } = node()
  const names = new Set(fs.readdirSync(directory))
  return [...names].filter((name) => names.has(name + spareSuffix)).sort().map((name) => path.join(directory, name))
}

/** A file that is only created once it is written, so that refusing a store leaves nothing behind. */
class HostFile implements StoreFile {
  readonly #fs = node().fs
  fd?: number

  constructor(readonly path: string, readonly flags: number) {
    if (this.#fs.existsSync(path)) this.fd = this.#fs.openSync(path, flags)
  }

  create(): number {
    if (this.fd !== undefined) return this.fd
    this.fd = this.#fs.openSync(this.path, this.flags | this.#fs.constants.O_CREAT, 0o600)
    if (process.platform !== 'win32') {
      const dir = this.#fs.openSync(node().path.dirname(this.path), 'r')
      try {
        this.#fs.fsyncSync(dir)
      } finally {
        this.#fs.closeSync(dir)
      }
    }
    return this.fd
  }

  read(into: Uint8Array, { at }: { at: number }) {
    return this.fd === undefined ? 0 : this.#fs.readSync(this.fd, into, 0, into.length, at)
  }

  write(data: Uint8Array, { at }: { at: number }) {
    return this.#fs.writeSync(this.create(), data, 0, data.length, at)
  }

  getSize() {
    return this.fd === undefined ? 0 : this.#fs.fstatSync(this.fd).size
  }

  truncate(size: number) {
    this.#fs.ftruncateSync(this.create(), size)
  }

  flush() {
    if (this.fd !== undefined) this.#fs.fdatasyncSync(this.fd)
  }

  close() {
    const { fd } = this
    this.fd = undefined // its number may soon be another file's
    if (fd !== undefined) this.#fs.closeSync(fd)
  }
}

export function files(location: string | URL): Storage {
  const { fs, path, url } = node()
  if (typeof location !== 'string' && !(location instanceof URL)) throw badType('file', 'of type string or URL', location)
  const given = location instanceof URL ? url.fileURLToPath(location) : path.resolve(location)
  const file = fs.existsSync(given) ? fs.realpathSync(given) : given
  if (location === '' || file.endsWith(spareSuffix)) throw badValue('file', `must not be empty or end in ${spareSuffix}`, location)

  async function claim({ create, readOnly }: Access): Promise<Claim | undefined> {
    const flags = readOnly ? fs.constants.O_RDONLY : fs.constants.O_RDWR
    const files: HostFile[] = []
    let unlock = () => {}
    function release() {
      for (const open of files) open.close()
      unlock()
    }
    async function discard() {
      try {
        for (const name of [file + spareSuffix, file]) fs.rmSync(name, { force: true })
      } finally {
        release()
      }
    }
    try {
      if (!create && !fs.existsSync(file + spareSuffix)) fs.accessSync(file)
      files.push(new HostFile(file, flags | lockFlags()))
      const fd = files[0].create()
      unlock = await lock(fd, Boolean(readOnly))
      files.push(new HostFile(file + spareSuffix, flags))
      if (fs.fstatSync(fd).nlink > 0) return { files, release, discard } // or else it was removed meanwhile
    } catch (error) {
      if (codeOf(error) !== 'EADDRINUSE' && codeOf(error) !== 'EAGAIN') {
        release()
        throw error
      }
    }
    release()
  }

  return {
    defaultLockWait: 1000,
    claim,
    async remove(check) {
      const claimed = await claim({ create: false })
      if (!claimed) return false
      await check(claimed.files).catch((error) => {
        claimed.release()
        throw error
      })
      await claimed.discard()
      return true
    },
  }
}
