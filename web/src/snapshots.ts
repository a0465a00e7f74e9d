import { badValue, boolean, checkKeys, integer, string, stringList } from './checks.js'
import type { Engine } from './engine.js'
import { treeOf } from './fs/args.js'
import { createFs, type FileSystem } from './fs/index.js'

export interface Snapshot {
  name: string
  timeMs: number
  entries: number
  bytes: number
  /** What deleting it would free. */
  ownBytes: number
}

export interface Difference {
  kind: 'added' | 'removed' | 'changed' | 'moved'
  path: string
  /** Where it moved from. */
  from?: string
  /** Whether it is in both states, and its type, bytes or target differ. */
  contentChanged: boolean
}

export interface Selection {
  /** The subtrees to take. Default all; an empty list is an error. */
  paths?: string[]
  /** What to leave out, in the syntax of .gitignore. */
  exclude?: string[]
}

export interface PruneOptions {
  keepLast?: number
  keepWithinMs?: number
  dryRun?: boolean
}

const longestAgeMs = 9e12 // about what Go's Duration holds

/** The snapshots of a stored session. They share its content, and each change to them is durable when it resolves. */
export class Snapshots {
  readonly #engine: Engine

  constructor(engine: Engine) {
    this.#engine = engine
  }

  /** With no name, one is made of the time. */
  async create(name = ''): Promise<Snapshot> {
    return this.#engine.call('createSnapshot', string('name', name))
  }

  /** Oldest first. */
  async list(): Promise<Snapshot[]> {
    return this.#engine.call('listSnapshots')
  }

  async delete(name: string): Promise<void> {
    this.#engine.call('deleteSnapshot', string('name', name))
  }

  /** Deletes those that neither rule keeps, and resolves to them. */
  async prune(options: PruneOptions): Promise<Snapshot[]> {
    return this.#engine.call('pruneSnapshots', pruneArgs(options))
  }

  /** A snapshot as a read-only node:fs. The store reuses no space until it is closed. */
  async open(name: string): Promise<{ fs: FileSystem; close(): void }> {
    const engine = this.#engine
    const tree = treeOf(engine, engine.call('openSnapshot', string('name', name)))
    let open = true
    return {
      fs: createFs(() => tree),
      close() {
        if (open) engine.tell('closeSnapshot', tree.id)
        open = false
      },
    }
  }

  /** What differs between two snapshots or, without `to`, since one. */
  async diff(from: string, options: Selection & { to?: string } = {}): Promise<Difference[]> {
    return this.#engine.call('diff', diffArgs(from, options))
  }

  /** Goes back to a snapshot in one commit. `backup` names a new snapshot of what that replaced. */
  async restore(name: string, options: Selection & { dryRun?: boolean } = {}): Promise<{ differences: Difference[]; backup: string }> {
    return this.#engine.call('restoreSnapshot', restoreArgs(name, options))
  }
}

export function pruneArgs(options: PruneOptions) {
  checkKeys(options, ['keepLast', 'keepWithinMs', 'dryRun'])
  const { keepLast = 0, keepWithinMs = 0, dryRun = false } = options
  return {
    keepLast: integer('options.keepLast', keepLast),
    keepWithinMs: integer('options.keepWithinMs', keepWithinMs, 0, longestAgeMs),
    dryRun: boolean('options.dryRun', dryRun),
  }
}

export function diffArgs(from: string, options: Selection & { to?: string }) {
  checkKeys(options, ['to', 'paths', 'exclude'])
  return { ...listsOf(options), from: string('from', from), to: string('to', options.to ?? '') }
}

export function restoreArgs(name: string, options: Selection & { dryRun?: boolean }) {
  checkKeys(options, ['paths', 'exclude', 'dryRun'])
  return { ...listsOf(options), name: string('name', name), dryRun: boolean('options.dryRun', options.dryRun ?? false) }
}

function listsOf({ paths, exclude }: Selection) {
  // To the engine, no paths mean all. A list that came out empty must not restore everything.
  if (stringList('paths', paths)?.length === 0) throw badValue('paths', 'must not be empty; leave it out to take all', paths)
  return { paths, exclude: stringList('exclude', exclude) }
}
