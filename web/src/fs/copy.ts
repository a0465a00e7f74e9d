import path from 'path-browserify'
import { boolean, callable, object } from '../checks.js'
import { coded, EEXIST, EINVAL, EISDIR, ENOTDIR } from '../errors.js'
import { modeBitsOf, refusal, textOf } from './args.js'
import { absolute, type Calls } from './paths.js'

const defaults = { dereference: false, errorOnExist: false, force: true, preserveTimestamps: false, recursive: false, verbatimSymlinks: false }

type CopyOptions = typeof defaults & { mode: number; filter?(from: string, to: string): unknown }

function copyOptions(given: unknown = {}): CopyOptions {
  const options = { ...defaults, ...object<CopyOptions>('options', given) }
  for (const name of Object.keys(defaults)) boolean(`options.${name}`, options[name as keyof CopyOptions])
  if (options.dereference && options.verbatimSymlinks) {
    throw coded('ERR_INCOMPATIBLE_OPTION_PAIR', 'Option "dereference" cannot be used in combination with option "verbatimSymlinks"', TypeError)
  }
  if (options.filter !== undefined) callable('options.filter', options.filter)
  return { ...options, mode: modeBitsOf(options.mode) }
}

const errnos = { CP_EEXIST: EEXIST, CP_NON_DIR_TO_DIR: ENOTDIR, CP_DIR_TO_NON_DIR: EISDIR, EISDIR, CP_EINVAL: EINVAL, CP_SYMLINK_TO_SUBDIRECTORY: EINVAL }

const isWithin = (inner: string, outer: string) => `${inner}/`.startsWith(path.join(outer, '/'))

function* result<T>(step: T): Generator<unknown, T, unknown> {
  return (yield step) as T
}

/** fs.cp. It yields what each step returns and is sent back its value, so that the filter and the calls may be async. */
function* copy(fs: Calls, from: string, to: string, options: CopyOptions): Generator<unknown, void, unknown> {
  if (options.filter && !(yield options.filter(from, to))) return
  const look = options.dereference ? fs.stat : fs.lstat
  const source = (yield* result(look(from)))!
  const old = yield* result(look(to, { throwIfNoEntry: false }))
  const refuse = (code: keyof typeof errnos, problem: string) =>
    refusal(code, errnos[code], 'cp', code === 'EISDIR' ? from : to, problem)

  if (old?.ino === source.ino) throw refuse('CP_EINVAL', `${from} and ${to} are the same`)
  if (old && source.isDirectory() && !old.isDirectory()) throw refuse('CP_DIR_TO_NON_DIR', `cannot overwrite non-directory ${to} with directory ${from}`)
  if (old?.isDirectory() && !source.isDirectory()) throw refuse('CP_NON_DIR_TO_DIR', `cannot overwrite directory ${to} with non-directory ${from}`)
  if (source.isDirectory()) {
    let above = absolute(fs, to)
    while (!(yield fs.exists(above))) above = path.dirname(above)
    if (isWithin(String(yield fs.realpath(above)), String(yield fs.realpath(from)))) throw refuse('CP_EINVAL', `cannot copy ${from} into itself, to ${to}`)
    if (!options.recursive) throw refuse('EISDIR', `${from} is a directory, which needs the recursive option`)
  }

  if (!(yield fs.exists(path.dirname(to)))) yield fs.mkdir(path.dirname(to), { recursive: true })
  if (source.isDirectory()) {
    if (!old) yield fs.mkdir(to)
    for (const name of (yield fs.readdir(from)) as string[]) yield* copy(fs, path.join(from, name), path.join(to, name), options)
    if (!old) yield fs.chmod(to, source.mode)
  } else if (source.isSymbolicLink()) {
    const target = String(yield fs.readlink(from))
    const leadsTo = absolute(fs, path.dirname(from), target)
    if (old?.isSymbolicLink() && (yield* result(fs.stat(from, { throwIfNoEntry: false })))?.isDirectory()) {
      const ledTo = absolute(fs, path.dirname(to), String(yield fs.readlink(to)))
      if (isWithin(ledTo, leadsTo)) throw refuse('CP_EINVAL', `one of the symlinks ${from} and ${to} leads into the other`)
      if (isWithin(leadsTo, ledTo)) throw refuse('CP_SYMLINK_TO_SUBDIRECTORY', `one of the symlinks ${from} and ${to} leads into the other`)
    }
    if (old?.isSymbolicLink()) yield fs.unlink(to)
    yield fs.symlink(options.verbatimSymlinks ? target : leadsTo, to)
  } else if (!old || options.force) {
    if (old) yield fs.unlink(to)
    yield fs.copyFile(from, to, options.mode)
    if (options.preserveTimestamps) yield fs.utimes(to, 0, new Date(Math.round(Number(source.mtimeMs))))
  } else if (options.errorOnExist) {
    throw refuse('CP_EEXIST', `${to} already exists`)
  }
}

function stepsOf(fs: Calls, from: unknown, to: unknown, given: unknown) {
  const options = copyOptions(given)
  return copy(fs, textOf(from, 'src'), textOf(to, 'dest'), options)
}

export function copySync(fs: Calls, from: unknown, to: unknown, options?: unknown): void {
  const steps = stepsOf(fs, from, to, options)
  for (let step = steps.next(); !step.done; step = steps.next(step.value)) {
    if (step.value instanceof Promise) throw coded('ERR_INVALID_RETURN_VALUE', 'the filter of cpSync returned a promise', TypeError)
  }
}

/** A bad argument throws, and any other failure rejects. */
export function copyAsync(fs: Calls, from: unknown, to: unknown, options?: unknown): Promise<void> {
  const steps = stepsOf(fs, from, to, options)
  async function run() {
    let step = steps.next()
    while (!step.done) step = steps.next(Object(step.value).then ? await step.value : step.value)
  }
  return run()
}
