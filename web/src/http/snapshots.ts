// A served session's snapshots, with the arguments and results of ../snapshots.ts.
import { badValue, string } from '../checks.js'
import { diffArgs, pruneArgs, restoreArgs, type Difference, type Snapshot, type Snapshots } from '../snapshots.js'
import type { Endpoint } from './wire.js'

interface WireSnapshot { name: string; time: string; entries: number; bytes: number; own_bytes: number }
interface WireDifferences { differences: (Omit<Difference, 'contentChanged'> & { content_changed: boolean })[]; backup?: string }

const snapshotOf = ({ name, time, entries, bytes, own_bytes }: WireSnapshot): Snapshot => ({ name, timeMs: Date.parse(time), entries, bytes, ownBytes: own_bytes })

function differencesOf({ differences }: WireDifferences): Difference[] {
  return differences.map(({ kind, path, from, content_changed }) => ({ kind, path, ...(from && { from }), contentChanged: content_changed }))
}

export function snapshotsOf(session: Endpoint): Omit<Snapshots, 'open'> {
  const snapshots: Omit<Snapshots, 'open'> = {
    create: async (name = '') => snapshotOf(await session.json('POST', 'snapshots', { json: { name: string('name', name) } })),
    list: async () => (await session.json<{ snapshots: WireSnapshot[] }>('GET', 'snapshots')).snapshots.map(snapshotOf),
    delete: async (name) => session.json('DELETE', 'snapshots', { operand: string('name', name) }),

    async prune(options) {
      const { keepLast, keepWithinMs, dryRun } = pruneArgs(options)
      if (keepLast === 0 && keepWithinMs === 0) throw badValue('options', 'must have a keepLast or a keepWithinMs above zero', options)
      const all = await snapshots.list()
      const older = all.slice(0, Math.max(0, all.length - keepLast))
      const unwanted = older.filter(({ timeMs }) => keepWithinMs === 0 || Date.now() - timeMs >= keepWithinMs)
      if (!dryRun) for (const { name } of unwanted) await snapshots.delete(name)
      return unwanted
    },

    async diff(name, options = {}) {
      const { from, to, paths, exclude } = diffArgs(name, options)
      return differencesOf(await session.json('GET', 'diff', { query: { from, to, path: paths, exclude } }))
    },

    async restore(given, options = {}) {
      const { name, paths, exclude, dryRun } = restoreArgs(given, options)
      const result = await session.json<WireDifferences>('POST', 'restore', { operand: name, query: { path: paths, exclude, dry_run: dryRun } })
      return { differences: differencesOf(result), backup: result.backup ?? '' }
    },
  }
  return snapshots
}
