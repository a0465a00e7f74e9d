import path from 'path-browserify'
import { coded } from '../errors.js'
import type { Snapshots } from '../snapshots.js'

export interface Item {
  type: 'file' | 'directory' | 'symlink'
  mode: number
  size: number
  links: number
  mtimeMs: number
  target?: string
  /** Changes whenever the entry does. */
  version: string
}

/** One state of a session's tree. */
export interface State {
  /** It is only asked for what a listing has shown to be a directory. */
  list(dir: string): Promise<Map<string, Item>>
  read(file: string): Promise<Uint8Array>
  close(): void
}

/** What is to become of one path. */
export interface Step {
  path: string
  /** What it is to be; nothing, to remove it. */
  item?: Item
  /** What it was seen to be. */
  old?: Item
}

/** One of the two sessions of a push or a pull. */
export interface Side {
  snapshots: Omit<Snapshots, 'open'>
  /** A snapshot or, with no name, the tree as it goes on changing. */
  open(snapshot?: string): Promise<State>
  /** Removes entries, each with all that is beneath it, if none of them has changed. Parents come first. */
  remove(steps: Step[]): Promise<void>
  /** Makes each step whole or not at all, and only if its path has not changed. Parents come first. */
  put(steps: Step[], source: State): Promise<void>
}

export function conflict(paths: string[], advice: string): Error {
  const some = paths.slice(0, 5).join(', ') + (paths.length > 5 ? ` and ${paths.length - 5} more` : '')
  return Object.assign(coded('ERR_CONFLICT', `${advice}: ${some}`), { paths })
}

export const changedMeanwhile = (paths: string[]) => conflict(paths, 'something changed while it was being copied over, and is kept')

export const notText = (name: string) => coded('EILSEQ', `push and pull carry only names and symlinks that are UTF-8, unlike ${name}`)

/** Looks paths up through the listings of their parents, so it follows no symlink and asks for no directory twice. */
export class Tree {
  readonly #listings = new Map<string, Promise<Map<string, Item>>>()

  constructor(readonly state: State) {}

  async item(name: string): Promise<Item | undefined> {
    return (await this.#children(path.dirname(name))).get(path.basename(name))
  }

  #children(dir: string): Promise<Map<string, Item>> {
    const list = async () => (dir === '/' || (await this.item(dir))?.type === 'directory' ? this.state.list(dir) : new Map())
    if (!this.#listings.has(dir)) this.#listings.set(dir, list())
    return this.#listings.get(dir)!
  }

  /** Adds a path, if it exists, and all beneath it. */
  async walk(name: string, found: Set<string>): Promise<void> {
    if (name !== '/' && (await this.item(name))) found.add(name)
    for (const [child, { type }] of await this.#children(name)) {
      if (type === 'directory') await this.walk(path.join(name, child), found)
      else found.add(path.join(name, child))
    }
  }
}
