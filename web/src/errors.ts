/** Linux's numbers, which the engine uses on every host, with Node's words. */
const errnos: Record<number, [code: string, text: string]> = {
  1: ['EPERM', 'operation not permitted'],
  2: ['ENOENT', 'no such file or directory'],
  5: ['EIO', 'i/o error'],
  8: ['ENOEXEC', 'exec format error'],
  9: ['EBADF', 'bad file descriptor'],
  13: ['EACCES', 'permission denied'],
  16: ['EBUSY', 'resource busy or locked'],
  17: ['EEXIST', 'file already exists'],
  18: ['EXDEV', 'cross-device link not permitted'],
  20: ['ENOTDIR', 'not a directory'],
  21: ['EISDIR', 'illegal operation on a directory'],
  22: ['EINVAL', 'invalid argument'],
  27: ['EFBIG', 'file too large'],
  28: ['ENOSPC', 'no space left on device'],
  30: ['EROFS', 'read-only file system'],
  31: ['EMLINK', 'too many links'],
  32: ['EPIPE', 'broken pipe'],
  36: ['ENAMETOOLONG', 'name too long'],
  39: ['ENOTEMPTY', 'directory not empty'],
  40: ['ELOOP', 'too many symbolic links encountered'],
  95: ['ENOTSUP', 'operation not supported'],
  116: ['ESTALE', 'stale file handle'],
}

export const ENOENT = 2, EIO = 5, EBADF = 9, EACCES = 13, EEXIST = 17, ENOTDIR = 20, EISDIR = 21, EINVAL = 22, EFBIG = 27, ENOSPC = 28, ENOTSUP = 95, ESTALE = 116

export type CodedError = NodeJS.ErrnoException

export const codeOf = (error: unknown) => (error as CodedError | undefined)?.code

export const errnoOf = (code?: string) => Number(Object.entries(errnos).find(([, [name]]) => name === code)?.[0] ?? 0)

export function coded(code: string, message: string, Kind: ErrorConstructor = Error): CodedError {
  const error = Object.assign(new Kind(message), { code })
  return Object.defineProperty(error, 'toString', { value: withCode, writable: true, configurable: true })
}

function withCode(this: CodedError): string {
  return `${this.name} [${this.code}]: ${this.message}`
}

/** An error as Node makes it for a system call. */
export function systemError(errno: number, syscall: string, path?: unknown, dest?: unknown): CodedError {
  const [code, text] = errnos[errno] ?? ['UNKNOWN', 'unknown error']
  const names = Object.entries({ path, dest }).filter(([, name]) => name !== undefined).map(([key, name]) => [key, String(name)])
  const where = names.map(([, name]) => ` '${name}'`).join(' ->')
  return Object.assign(new Error(`${code}: ${text}, ${syscall}${where}`), { errno: -errno, code, syscall }, Object.fromEntries(names))
}

const storageErrnos: Record<string, number> = { NotFoundError: ENOENT, QuotaExceededError: ENOSPC }

/** Turns what a browser's storage throws into an error with a code. Any other error stays as it is. */
export function fromStorage(cause: unknown, syscall: string, path?: string): unknown {
  if (!(cause instanceof DOMException)) return cause
  const error = systemError(storageErrnos[cause.name] ?? EIO, syscall, path)
  return Object.assign(error, { cause, message: `${error.message} (${cause})` })
}

/** How a method of the engine ends. */
export interface Outcome<T = unknown> {
  value: T
  errno?: number
  kind?: string
  message?: string
  /** What a function of ours, or of the caller's, threw. */
  thrown?: unknown
}

export function errorOf({ errno, kind, message, thrown }: Outcome): CodedError | undefined {
  if (thrown) return thrown as CodedError
  if (message === undefined) return undefined
  const error = coded(kind || errnos[errno ?? 0]?.[0] || 'ERR_SESSION', message)
  return errno ? Object.assign(error, { errno: -errno }) : error
}

export function abortError(signal: AbortSignal): CodedError {
  return Object.assign(new Error('The operation was aborted', { cause: signal.reason }), { name: 'AbortError', code: 'ABORT_ERR' })
}

export function checkSignal(signal?: AbortSignal): void {
  if (signal?.aborted) throw abortError(signal)
}

export function notProvided(what: string): CodedError {
  return coded('ERR_NOT_PROVIDED', `vfsmirror does not provide ${what}`)
}
