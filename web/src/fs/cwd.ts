// What a process has under Node, and here a session: a working directory and a umask.
import { string } from '../checks.js'
import { utf8 } from '../engine.js'
import { modeOf, nameOf, type Tree } from './args.js'

export function cwd({ engine, id }: Tree): string {
  const length = engine.enter(id).realpath(engine.name('.'))
  return utf8.decode(engine.output(engine.check(length, 'uv_cwd')))
}

export function chdir({ engine, id }: Tree, directory: unknown): void {
  const name = nameOf(string('directory', directory))
  engine.check(engine.enter(id).chdir(engine.name(name)), 'chdir', name)
}

export function umask(tree: Tree, mask?: unknown): number {
  const before = tree.umask
  if (mask !== undefined) tree.umask = modeOf(mask, 'mask') & 0o777
  return before
}

/** A path for those parts of the engine that know no working directory. A ".." is left for the tree to follow. */
export function fromCwd(tree: Tree, name: string): string {
  return name.startsWith('/') ? name : `${cwd(tree).replace(/\/$/, '')}/${name}`
}
