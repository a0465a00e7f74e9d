import { boolean } from '../checks.js'
import { checkSignal, coded } from '../errors.js'
import { optionsOf } from './args.js'
import { abortablePromise, withPromise, type Call } from './async.js'
import { constants } from './constants.js'
import { copyAsync } from './copy.js'
import { glob } from './glob.js'
import { FileHandle, isIterable } from './handle.js'
import type { Calls } from './paths.js'

const plain = [
  'access', 'chmod', 'chown', 'copyFile', 'lchown', 'link', 'lstat', 'lutimes', 'mkdir', 'mkdtemp', 'opendir', 'readdir', 'readlink',
  'realpath', 'rename', 'rm', 'rmdir', 'stat', 'statfs', 'symlink', 'truncate', 'unlink', 'utimes',
] as const

export function createPromises(fs: Calls, watch: Call) {
  const open = withPromise((path: unknown, flags?: unknown, mode?: unknown) => new FileHandle(fs, fs.open(path, flags, mode)))
  const readFile = abortablePromise(fs.readFile)

  function writer(whole: Calls['writeFile'], usual: string) {
    const atOnce = abortablePromise(whole)
    async function inChunks(path: unknown, data: unknown, given: unknown) {
      const options = optionsOf(given)
      boolean('options.flush', options.flush ?? false) // before the file is emptied
      checkSignal(options.signal)
      const handle = await open(path, options.flag || usual, options.mode)
      await handle.writeFile(data, options).finally(() => handle.close())
    }
    return (target: unknown, data: unknown, options?: unknown) =>
      target instanceof FileHandle ? target.writeFile(data, options) : (isIterable(data) ? inChunks : atOnce)(target, data, options)
  }

  return {
    ...Object.fromEntries(plain.map((name) => [name, withPromise(fs[name] as Call)])),
    constants,
    open,
    watch,
    async *glob(patterns: unknown, options?: unknown) {
      for (const match of glob(fs, patterns, options)) yield await withPromise(() => match)()
    },
    cp: async (from: unknown, to: unknown, options?: unknown) => copyAsync(fs, from, to, options),
    lchmod: () => Promise.reject(coded('ERR_METHOD_NOT_IMPLEMENTED', 'The lchmod() method is not implemented')),
    mkdtempDisposable: withPromise((prefix: unknown, options?: unknown) => {
      const made = fs.mkdtempDisposable(prefix, options)
      const remove = withPromise(made.remove)
      return { path: made.path, remove, [Symbol.asyncDispose]: remove }
    }),
    readFile: (target: unknown, options?: unknown) => (target instanceof FileHandle ? target.readFile(options) : readFile(target, options)),
    writeFile: writer(fs.writeFile, 'w'),
    appendFile: writer(fs.appendFile, 'a'),
  }
}
