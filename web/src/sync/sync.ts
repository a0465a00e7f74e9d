// Push and pull. A snapshot of one name on both sides, the base, marks when they were last the same,
// so each side's diff says what it has changed. A path that both have changed to the same thing counts
// for neither. That is what lets a run that was cut short be run again, with no record of its progress.
import { Buffer } from 'buffer'
import path from 'path-browserify'
import { boolean, checkKeys } from '../checks.js'
import { inParallel } from '../http/order.js'
import { Endpoint, type Address, type Info } from '../http/wire.js'
import type { Session } from '../session.js'
import { here } from './here.js'
import { conflict, Tree, type Item, type Side, type Step } from './side.js'
import { there } from './there.js'

export interface SyncOptions {
  /** If both sides have changed, but at different paths, it copies both ways and does not refuse. */
  merge?: boolean
}

export interface Synced {
  /** What was made, changed or removed. */
  paths: string[]
  /** How much content was copied. */
  bytes: number
}

/** Where the shell keeps its /tmp. */
const temporary = '/dsh'

const isWithin = (name: string, dir: string) => `${name}/`.startsWith(path.join(dir, '/'))
const lastRuns = new WeakMap<Session, Promise<unknown>>()

export async function sync(session: Session, direction: 'push' | 'pull', address: Address, options: SyncOptions): Promise<Synced> {
  checkKeys(address, ['url', 'token'], 'address')
  checkKeys(options, ['merge'])
  const merge = boolean('options.merge', options.merge ?? false)
  const server = new Endpoint(address)

  async function run() {
    const sides = [here(session), there(server)]
    const prefix = `sync-${(await server.json<Info>('GET', 'info')).id.slice(0, 8)}-`
    const [ours, theirs] = await Promise.all(sides.map(async (side) => (await side.snapshots.list()).map(({ name }) => name)))
    const base = ours.findLast((name) => name.startsWith(prefix) && theirs.includes(name))
    for (const name of ours) if (name.startsWith(prefix) && name !== base) await session.snapshots.delete(name) // left by a crash
    const [source, target] = direction === 'push' ? sides : sides.toReversed()
    const copy = (from: Side, to: Side) => new Run(from, to, session.roots, base, prefix + Math.random().toString(36).slice(2)).copy(merge)
    const { paths, bytes, merged } = await copy(source, target)
    if (!merged) return { paths, bytes }
    const back = await copy(target, source)
    return { paths: [...paths, ...back.paths].sort(), bytes: bytes + back.bytes }
  }
  const result = (lastRuns.get(session) ?? Promise.resolve()).then(run, run)
  lastRuns.set(session, result)
  return result
}

class Run {
  readonly #trees: Tree[] = []

  constructor(readonly source: Side, readonly target: Side, readonly roots: string[], readonly base: string | undefined, readonly nextBase: string) {}

  async copy(merge: boolean): Promise<Synced & { merged?: boolean }> {
    const { source, target, base, nextBase } = this
    if (base !== undefined && (await this.#changes(source)).size === 0) return { paths: [], bytes: 0 }
    let unwanted: string | undefined = nextBase
    await source.snapshots.create(nextBase)
    try {
      const [from, to] = [await this.#open(source, nextBase), await this.#open(target)]
      const { steps, seen, theirs } = await this.#plan(from, to, merge)
      await this.#apply(steps, from)
      if (theirs.length === 0 && (await this.#markTarget(seen, steps))) unwanted = base
      const bytes = steps.reduce((sum, { item }) => sum + (item?.type === 'file' ? item.size : 0), 0)
      return { paths: steps.map((step) => step.path), bytes, merged: merge && theirs.length > 0 }
    } finally {
      for (const tree of this.#trees) tree.state.close()
      // One that stays does no harm. A token for a workspace may delete none.
      if (unwanted !== undefined) await Promise.allSettled([source.snapshots.delete(unwanted), target.snapshots.delete(unwanted)])
    }
  }

  async #open(side: Side, snapshot?: string): Promise<Tree> {
    this.#trees.push(new Tree(await side.open(snapshot)))
    return this.#trees.at(-1)!
  }

  /** The paths at which a snapshot, or the tree, may differ from the base. With no base, that is all of them. */
  async #changes(side: Side, to?: string): Promise<Set<string>> {
    const { base, roots } = this
    const found = new Set<string>()
    if (base === undefined) {
      const tree = await this.#open(side, to)
      for (const root of roots) await tree.walk(root, found)
    } else {
      for (const { path, from = path } of await side.snapshots.diff(base, { to })) found.add(path).add(from)
    }
    return new Set([...found].filter((name) => name !== '/' && !isWithin(name, temporary) && roots.some((root) => isWithin(name, root))))
  }

  /** The target's versions are read before its changes, so a change that comes later fails its step. */
  async #plan(from: Tree, to: Tree, merge: boolean) {
    const ours = await this.#changes(this.source, this.nextBase)
    const seen = new Map<string, Item | undefined>()
    await inParallel([...ours], async (name) => void seen.set(name, await to.item(name)))
    const changedThere = await this.#changes(this.target)

    const agreed = new Set<string>()
    await inParallel([...ours], async (name) => {
      const mayAgree = changedThere.has(name) || seen.get(name)?.type !== 'file'
      if (mayAgree && (await areSame(name, from, to))) agreed.add(name)
    })
    const steps: Step[] = []
    for (const name of [...ours].sort()) if (!agreed.has(name)) steps.push({ path: name, item: await from.item(name), old: seen.get(name) })
    const theirs = [...changedThere].filter((name) => !agreed.has(name)).sort()

    const clashes = await clashesOf(steps, theirs, to)
    if (clashes.length > 0) throw conflict(clashes, 'both sides have changed the same paths; make them the same, or undo the change on one side')
    if (steps.length > 0 && theirs.length > 0 && !merge) throw conflict(theirs, 'both sides have changed, though at different paths, which { merge: true } allows')
    return { steps, seen, theirs }
  }

  async #apply(steps: Step[], from: Tree): Promise<void> {
    const removals = steps.filter(removes)
    const puts = steps.filter(({ item }) => item).map((step) => (removes(step) ? { ...step, old: undefined } : step))
    await this.target.remove(removals)
    await this.target.put(puts, from.state)
  }

  /** Takes the target's half of the next base, and resolves to whether that holds nothing but what was meant. */
  async #markTarget(seen: Map<string, Item | undefined>, steps: Step[]): Promise<boolean> {
    const meant = new Map([...seen, ...steps.map(({ path, item }) => [path, item] as const)])
    await this.target.snapshots.create(this.nextBase)
    const tree = await this.#open(this.target, this.nextBase)
    let exact = [...(await this.#changes(this.target, this.nextBase))].every((name) => meant.has(name))
    await inParallel([...meant], async ([name, item]) => {
      const found = await tree.item(name)
      if (!areAlike(item, found) || (item?.type === 'file' && item.mtimeMs !== found!.mtimeMs)) exact = false
    })
    return exact
  }
}

/** Only a file or a directory can be changed where it is. */
const removes = ({ item, old }: Step) => old !== undefined && (old.type !== item?.type || old.type === 'symlink')

function areAlike(a?: Item, b?: Item): boolean {
  if (!a || !b) return a === b
  return a.type === b.type && a.target === b.target && (a.type === 'symlink' || a.mode === b.mode) && (a.type !== 'file' || a.size === b.size)
}

async function areSame(name: string, ...trees: [Tree, Tree]): Promise<boolean> {
  const [a, b] = await Promise.all(trees.map((tree) => tree.item(name)))
  if (!areAlike(a, b) || a?.type !== 'file') return areAlike(a, b)
  const [ours, theirs] = await Promise.all(trees.map((tree) => tree.state.read(name)))
  return Buffer.from(ours.buffer, ours.byteOffset, ours.length).equals(theirs)
}

function* parentsOf(name: string) {
  for (let dir = path.dirname(name); dir !== '/'; dir = path.dirname(dir)) yield dir
}

/** The target's changes that a step would overwrite, remove with their directory, or need as a directory. */
async function clashesOf(steps: Step[], theirs: string[], to: Tree): Promise<string[]> {
  const touched = new Set(steps.map((step) => step.path))
  const removed = new Set(steps.filter(removes).map((step) => step.path))
  const needed = new Set(steps.flatMap((step) => (step.item ? [...parentsOf(step.path)] : [])))
  const clashes = []
  for (const name of theirs) {
    const isInTheWay = needed.has(name) && (await to.item(name))?.type !== 'directory'
    if (touched.has(name) || isInTheWay || [...parentsOf(name)].some((dir) => removed.has(dir))) clashes.push(name)
  }
  return clashes
}
