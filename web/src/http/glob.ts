// The walk of ../fs/glob.ts asks its questions synchronously. So it runs over the answers that are
// at hand, and again once those that it missed have been fetched: about once for each level of the tree.
import path from 'path-browserify'
import { codeOf } from '../errors.js'
import { glob } from '../fs/glob.js'
import { direntOf, isMissing, statsOfEntry } from './files.js'
import { inParallel } from './order.js'
import { list, type Endpoint, type Entry } from './wire.js'

export async function globOver(session: Endpoint, patterns: unknown, options: unknown) {
  /** By path: what it leads to, and then the entries of that. It is empty if the path leads nowhere. */
  const listings = new Map<string, Entry[]>()
  const children = new Map<string, Entry>()
  const missed = new Set<string>()

  function listing(name: string): Entry[] {
    if (!listings.has(name)) missed.add(name)
    return listings.get(name) ?? []
  }

  function child(name: string): Entry | undefined {
    const [parent] = listing(path.dirname(name))
    return name === '/' ? parent : children.get(name)
  }

  const stats = (entry?: Entry) => entry && statsOfEntry(entry)
  const known = {
    realpath: () => '/',
    lstat: (name: string) => stats(child(name)),
    stat: (name: string) => stats(child(name)?.type === 'symlink' ? listing(name)[0] : child(name)),
    readdir: (name: string) => listing(name).slice(1).map((entry) => direntOf(entry, name)),
  }

  for (;;) {
    const found = [...glob(known as never, patterns, options)]
    if (missed.size === 0) return found
    await inParallel([...missed], async (name) => {
      const entries = await list(session, name, { follow: true }).catch((error) => (isMissing(error) || codeOf(error) === 'ELOOP' ? [] : Promise.reject(error)))
      listings.set(name, entries)
      for (const entry of entries.slice(1)) children.set(path.join(name, entry.name), entry)
    })
    missed.clear()
  }
}
