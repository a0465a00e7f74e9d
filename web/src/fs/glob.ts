// fs.glob. As in Node, minimatch reads the patterns; what is here is the walk.
import { GLOBSTAR, Minimatch, type MinimatchOptions, type ParseReturnFiltered as Part } from 'minimatch'
import path from 'path-browserify'
import { badType, object } from '../checks.js'
import type { CodedError } from '../errors.js'
import { textOf } from './args.js'
import { absolute, type Calls } from './paths.js'
import { Dirent } from './stats.js'

/** As in Node, a function is asked about a path and about its last name, or about a Dirent. What it excludes is not entered. */
type Exclude<Entry> = readonly string[] | ((entry: Entry) => boolean)

export interface GlobOptions<Entry = string> {
  cwd?: string | URL
  exclude?: Exclude<Entry>
  withFileTypes?: boolean
}

export const dialect: MinimatchOptions = { platform: 'linux', windowsPathsNoEscape: true, nonegate: true, nocomment: true, optimizationLevel: 2 }

function matchersOf(name: string, patterns: unknown, place = (pattern: string) => pattern): Minimatch[] {
  return [patterns].flat().map((pattern) => {
    if (typeof pattern !== 'string') throw badType(name, 'of type string', pattern)
    return new Minimatch(place(pattern), dialect)
  })
}

/** A path that leads nowhere matches nothing. Any other failure, such as a closed session, is an error. */
function ifThere<T>(look: () => T): T | undefined {
  try {
    return look()
  } catch (error) {
    if (!['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG'].includes((error as CodedError).code ?? '')) throw error
  }
}

/** In Node, a ** ends in a symlink if the pattern starts with "./", or if its next part matches the link too. */
function entersLink(parts: Part[], at: number, name: string): boolean {
  const next = parts[at + 1]
  return parts[at] === GLOBSTAR && (parts[0] === '.' || next === name || (typeof next === 'object' && next.test(name)))
}

export function* glob(fs: Calls, patterns: unknown, given: unknown = {}): Generator<string | Dirent> {
  const options = object<GlobOptions<string | Dirent>>('options', given)
  const { withFileTypes } = options
  const exclude = options.exclude ?? []
  if (typeof exclude !== 'function' && !Array.isArray(exclude)) throw badType('options.exclude', 'of type function or string[]', exclude)
  const root = options.cwd == null ? absolute(fs) : textOf(options.cwd, 'options.cwd')
  const top = absolute(fs, root)
  const full = (name: string) => path.resolve(top, name)
  const isDirectory = (name: string) => ifThere(() => fs.stat(full(name), { throwIfNoEntry: false }))?.isDirectory()
  const excluded = typeof exclude === 'function' ? [] : matchersOf('options.exclude', exclude, full)
  const visited = new Set<string>()
  const found = new Set<string>()

  function lookUp(name: string): Dirent | undefined {
    const stats = ifThere(() => fs.lstat(full(name), { throwIfNoEntry: false }))
    const shown = path.isAbsolute(name) ? name : path.join(root, name)
    return stats && new Dirent(path.basename(shown), Number(stats.mode), path.dirname(shown))
  }

  function isExcluded(name: string, entry: Dirent): boolean {
    if (typeof exclude === 'function') return name !== '.' && (withFileTypes ? exclude(entry) : exclude(String(entry.name)) || exclude(name))
    return excluded.some((matcher) => matcher.match(entry.isDirectory() ? path.join(full(name), '/') : full(name)))
  }

  /** Yields what parts[at...] match, beneath a name that exists. */
  function* walk(name: string, parts: Part[], at: number): Generator<string | Dirent> {
    if (visited.has(`${at}/${name}`)) return // or several ** would take exponential time
    visited.add(`${at}/${name}`)
    const entry = lookUp(name)
    if (!entry || isExcluded(name, entry)) return
    const part = parts[at]
    if (part === undefined) {
      if (!found.has(name)) yield withFileTypes ? entry : name
      found.add(name)
      return
    }
    if (!isDirectory(name)) return
    if (typeof part === 'string') return yield* walk(path.join(name, part), parts, at + 1)
    if (part === GLOBSTAR) yield* walk(name, parts, at + 1)
    for (const child of ifThere(() => fs.readdir(full(name), { withFileTypes: true }) as Dirent[]) ?? []) {
      const text = String(child.name)
      if (part === GLOBSTAR ? text.startsWith('.') : !part.test(text)) continue
      // A symlink always uses up a part, so no cycle can hold the walk.
      if (child.isDirectory()) yield* walk(path.join(name, text), parts, part === GLOBSTAR ? at : at + 1)
      else if (at + 1 === parts.length || (child.isSymbolicLink() && entersLink(parts, at, text))) yield* walk(path.join(name, text), parts, at + 1)
    }
  }

  for (const parts of matchersOf('patterns', patterns).flatMap(({ set }) => set)) {
    visited.clear()
    yield* walk(parts[0] === '' ? '/' : '.', parts, 0)
  }
}
