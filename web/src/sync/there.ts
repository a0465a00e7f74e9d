// The session on the server. Each request names the versions that it expects, and is one commit.
import path from 'path-browserify'
import { codeOf } from '../errors.js'
import { snapshotsOf } from '../http/snapshots.js'
import { field, hasCause, list, timeText, type Endpoint, type Entry } from '../http/wire.js'
import { changedMeanwhile, notText, type Item, type Side, type State, type Step } from './side.js'

/** A batch of twice this size still fits a request in base64. A larger file goes by itself. */
const batchBytes = 4 << 20
/** After so many of a snapshot's directories, one listing of all of it is cheaper. */
const fewListings = 16

function itemOf(entry: Entry): Item {
  if (entry.name_base64 || entry.target_base64) throw notText(entry.path)
  const { type, size, links, target, version } = entry
  return { type, size, links, target, version, mode: parseInt(entry.mode, 8), mtimeMs: Date.parse(entry.mtime) }
}

const metaOf = (item: Item) => ({ mode: item.mode.toString(8), mtime: timeText(item.mtimeMs / 1000) })

/** The server loads all of a snapshot for each request to it, so this makes few of those. */
function stateOf(session: Endpoint, at?: string): State {
  const versions = new Map<string, string>()
  let listings = 0
  let whole: Promise<Map<string, Entry[]> | undefined> | undefined

  async function listAll() {
    const byParent = new Map<string, Entry[]>()
    for (const entry of (await list(session, '/', { at, depth: -1 })).slice(1)) {
      const siblings = byParent.get(path.dirname(entry.path)) ?? []
      siblings.push(entry)
      byParent.set(path.dirname(entry.path), siblings)
    }
    return byParent
  }

  async function entriesOf(dir: string): Promise<Entry[]> {
    listings++
    if (at !== undefined && listings > fewListings) whole ??= listAll().catch((error) => (codeOf(error) === 'E2BIG' ? undefined : Promise.reject(error)))
    const all = await whole
    return all ? (all.get(dir) ?? []) : (await list(session, dir, { at })).slice(1)
  }

  return {
    async list(dir) {
      const entries = await entriesOf(dir)
      for (const entry of entries) versions.set(entry.path, entry.version)
      return new Map(entries.map((entry) => [entry.name, itemOf(entry)]))
    },

    async read(file) {
      const fromSnapshot = () => session.send('GET', 'files', { operand: file, query: { at } })
      const ifUnchanged = session.send('GET', 'files', { operand: file, headers: { 'If-Match': `"${versions.get(file)}"` } })
      return session.bytes(await ifUnchanged.catch(fromSnapshot))
    },

    close() {},
  }
}

export function there(session: Endpoint): Side {
  const unlessChanged = (steps: Step[]) => (error: unknown) => Promise.reject(hasCause(error, 'changed') ? changedMeanwhile(steps.map(({ path }) => path)) : error)

  async function commit(changes: object[], expected: Step[]): Promise<void> {
    if (changes.length === 0) return
    const expect = Object.fromEntries(expected.map(({ path, old }) => [`.${path}`, old?.version ?? '']))
    await session.json('POST', 'changes', { json: { changes, expect } }).catch(unlessChanged(expected))
  }

  async function putLarge(step: Step, source: State): Promise<void> {
    if (step.old && step.old.links > 1) { // its other names keep what they have
      await commit([{ op: 'delete', path: `.${step.path}` }], [step])
      return putLarge({ ...step, old: undefined }, source)
    }
    const headers: Record<string, string> = step.old ? { 'If-Match': `"${step.old.version}"` } : { 'If-None-Match': '*' }
    const request = { operand: step.path, body: await source.read(step.path), headers, query: { mode: metaOf(step.item!).mode } }
    const { version } = await session.json<{ version: string }>('PUT', 'files', request).catch(unlessChanged([step]))
    await commit([{ op: 'meta', path: `.${step.path}`, ...metaOf(step.item!) }], [{ ...step, old: { ...step.item!, version } }])
  }

  async function putBatch(steps: Step[], source: State): Promise<void> {
    const changes = []
    for (const { path, item } of steps) {
      const data = item!.type === 'file' && field('data', await source.read(path))
      changes.push({ op: item!.type, path: `.${path}`, target: item!.target, ...metaOf(item!), ...data })
    }
    await commit(changes, steps.filter(({ old }) => old?.type !== 'directory')) // whose version changes with its entries
  }

  return {
    snapshots: snapshotsOf(session),

    open: async (at) => stateOf(session, at),

    remove(steps) {
      const all = new Set(steps.map((step) => step.path))
      const topmost = steps.filter((step) => !all.has(path.dirname(step.path)))
      return commit(topmost.map((step) => ({ op: 'delete', path: `.${step.path}` })), steps)
    },

    async put(steps, source) {
      const isLarge = (step: Step) => step.item!.type === 'file' && step.item!.size > batchBytes
      let [batch, size] = [[] as Step[], 0]
      for (const step of steps.filter((step) => !isLarge(step))) {
        batch.push(step)
        size += step.item!.size + 4 * step.path.length + 150
        if (size < batchBytes) continue
        await putBatch(batch, source)
        batch = []
        size = 0
      }
      await putBatch(batch, source)
      for (const step of steps.filter(isLarge)) await putLarge(step, source)
    },
  }
}
