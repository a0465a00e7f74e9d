import path from 'path-browserify'
import { coded } from '../errors.js'
import { optionsOf, refusal, textOf } from './args.js'
import type { Calls } from './paths.js'

interface CopyOptions {
  dereference: boolean
  errorOnExist: boolean
  preserveTimestamps: boolean
  verbatimSymlinks: boolean
  filter(from: string, to: string): unknown
}

const errnos = { CP_EEXIST: 17, CP_NON_DIR_TO_DIR: 20, CP_DIR_TO_NON_DIR: 21, EISDIR: 21, CP_EINVAL: 22 }

/** fs.cp. It yields what the filter returns and is sent back its value, so that a filter may be async. */
function* copy(fs: Calls, from: string, to: string, given: unknown): Generator<unknown, void, unknown> {
  const options = optionsOf<CopyOptions>(given)
  if (options.filter && !(yield options.filter(from, to))) return
  const look = options.dereference ? fs.stat : fs.lstat
  const [source, old] = [look(from)!, look(to, { throwIfNoEntry: false })]
  const refuse = (code: keyof typeof errnos, problem: string) =>
    refusal(code, errnos[code], 'cp', code === 'EISDIR' ? from : to, `cannot copy ${from} to ${to}: ${problem}`)

  if (old?.ino === source.ino) throw refuse('CP_EINVAL', 'they are the same')
  if (old && source.isDirectory() && !old.isDirectory()) throw refuse('CP_DIR_TO_NON_DIR', 'a directory cannot replace a file')
  if (old?.isDirectory() && !source.isDirectory()) throw refuse('CP_NON_DIR_TO_DIR', 'a file cannot replace a directory')
  if (source.isDirectory()) {
    let above = path.resolve('/', to)
    while (!fs.exists(above)) above = path.dirname(above)
    if (`${fs.realpath(above)}/`.startsWith(path.join(`${fs.realpath(from)}`, '/'))) throw refuse('CP_EINVAL', 'one is inside the other')
    if (!options.recursive) throw refuse('EISDIR', 'a directory needs the recursive option')
  }

  fs.mkdir(path.dirname(to), { recursive: true })
  if (source.isDirectory()) {
    if (!old) fs.mkdir(to)
    for (const name of fs.readdir(from) as string[]) yield* copy(fs, path.join(from, name), path.join(to, name), options)
    if (!old) fs.chmod(to, source.mode)
  } else if (source.isSymbolicLink()) {
    const target = String(fs.readlink(from))
    if (old?.isSymbolicLink()) fs.unlink(to)
    fs.symlink(options.verbatimSymlinks ? target : path.resolve('/', path.dirname(from), target), to)
  } else if (!old || options.force !== false) {
    if (old) fs.unlink(to)
    fs.copyFile(from, to)
    if (options.preserveTimestamps) fs.utimes(to, 0, new Date(Number(source.mtimeMs)))
  } else if (options.errorOnExist) {
    throw refuse('CP_EEXIST', 'it exists')
  }
}

export function copySync(fs: Calls, from: unknown, to: unknown, options?: unknown): void {
  const steps = copy(fs, textOf(from), textOf(to), options)
  for (let step = steps.next(); !step.done; step = steps.next(step.value)) {
    if (step.value instanceof Promise) throw coded('ERR_INVALID_RETURN_VALUE', 'the filter of cpSync returned a promise', TypeError)
  }
}

export async function copyAsync(fs: Calls, from: unknown, to: unknown, options?: unknown): Promise<void> {
  const steps = copy(fs, textOf(from), textOf(to), options)
  for (let step = steps.next(); !step.done; ) step = steps.next(await step.value)
}
