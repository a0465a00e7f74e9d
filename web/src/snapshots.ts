import type { Engine } from './engine.js'
import { badType, checkKeys, coded } from './errors.js'
import { stringList } from './fs/args.js'
import { createFs, type FileSystem } from './fs/index.js'

export interface Snapshot {
  name: string
  timeMs: number
  entries: number
  bytes: number
  /** Of content that only it holds, which deleting it would free. */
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
  /** The subtrees to take. Default all. */
  paths?: string[]
  /** What to leave out, in the syntax of .gitignore. */
  exclude?: string[]
}

/** The snapshots of a stored session. They share its content, and each change to them is durable when it resolves. */
export class Snapshots {
  readonly #engine: Engine

  constructor(engine: Engine) {
    this.#engine = engine
  }

  /** With no name, one is made of the time. */
  async create(name = ''): Promise<Snapshot> {
    return this.#engine.call('createSnapshot', text('name', name))
  }

  /** Oldest first. */
  async list(): Promise<Snapshot[]> {
    return this.#engine.call('listSnapshots')
  }

  async delete(name: string): Promise<void> {
    this.#engine.call('deleteSnapshot', text('name', name))
  }

  /** A snapshot as a read-only node:fs. The store reuses no space until it is closed. */
  async open(name: string): Promise<{ fs: FileSystem; close(): void }> {
    const engine = this.#engine
    let tree: { engine: Engine; id: number } | undefined = { engine, id: engine.call('openSnapshot', text('name', name)) }
    return {
      fs: createFs(() => {
        if (!tree) throw coded('ERR_SESSION_CLOSED', 'the snapshot is closed')
        return tree
      }),
      close() {
        if (tree) engine.tell('closeSnapshot', tree.id)
        tree = undefined
      },
    }
  }

  /** What differs between two snapshots or, without `to`, since one. */
  async diff(from: string, options: Selection & { to?: string } = {}): Promise<Difference[]> {
    checkKeys(options, ['to', 'paths', 'exclude'])
    return this.#engine.call('diff', { ...listsOf(options), from: text('from', from), to: text('to', options.to ?? '') })
  }

  /** Goes back to a snapshot in one commit. `backup` names a new snapshot of what that replaced. */
  async restore(name: string, options: Selection & { dryRun?: boolean } = {}): Promise<{ differences: Difference[]; backup: string }> {
    checkKeys(options, ['paths', 'exclude', 'dryRun'])
    return this.#engine.call('restoreSnapshot', { ...listsOf(options), name: text('name', name), dryRun: Boolean(options.dryRun) })
  }
}

function text(name: string, value: unknown): string {
  if (typeof value !== 'string') throw badType(name, 'of type string', value)
  return value
}

const listsOf = ({ paths, exclude }: Selection) => ({ paths: stringList('paths', paths), exclude: stringList('exclude', exclude) })
