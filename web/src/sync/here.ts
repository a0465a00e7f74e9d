// The session of this thread. Nothing can come between a check and its change, as neither waits.
import type { BigIntStats } from 'node:fs'
import path from 'path-browserify'
import type { FileSystem } from '../fs/index.js'
import { inParallel } from '../http/order.js'
import type { Session } from '../session.js'
import { changedMeanwhile, notText, type Item, type Side, type State, type Step } from './side.js'

function itemAt(fs: FileSystem, name: string): Item | undefined {
  const stats = fs.lstatSync(name, { bigint: true, throwIfNoEntry: false }) as BigIntStats | undefined
  if (!stats) return undefined
  const type = stats.isDirectory() ? 'directory' : stats.isSymbolicLink() ? 'symlink' : 'file'
  const target = type === 'symlink' ? fs.readlinkSync(name) : undefined
  if (target?.includes('\ufffd') && !fs.readlinkSync(name, 'buffer').includes('\ufffd')) throw notText(name)
  const [mode, size, links, mtimeMs] = [stats.mode & 0o7777n, stats.size, stats.nlink, stats.mtimeMs].map(Number)
  return { type, target, mode, size, links, mtimeMs, version: `${stats.ino}-${stats.ctimeNs}` }
}

function stateOf({ fs, close }: { fs: FileSystem; close(): void }): State {
  function named(dir: string, name: string): [string, Item] {
    const item = itemAt(fs, path.join(dir, name))
    if (!item) throw notText(path.join(dir, name))
    return [name, item]
  }
  return { list: async (dir) => new Map(fs.readdirSync(dir).map((name) => named(dir, name))), read: async (file) => fs.readFileSync(file), close }
}

export function here({ fs, snapshots, flush }: Session): Side {
  function check(steps: Step[]) {
    const changed = steps.filter(({ path, old }) => itemAt(fs, path)?.version !== old?.version)
    if (changed.length > 0) throw changedMeanwhile(changed.map(({ path }) => path))
  }

  function putFile({ path: name, item, old }: Step, data: Uint8Array) {
    const mtime = new Date(item!.mtimeMs)
    if (old && old.links > 1) fs.unlinkSync(name) // its other names keep what they have
    fs.writeFileSync(name, data, { mode: item!.mode })
    fs.chmodSync(name, item!.mode)
    fs.utimesSync(name, mtime, mtime)
  }

  return {
    snapshots,
    open: async (name) => stateOf(name === undefined ? { fs, close() {} } : await snapshots.open(name)),

    async remove(steps) {
      check(steps)
      for (const { path } of steps.toReversed()) fs.rmSync(path, { recursive: true })
    },

    async put(steps, source) {
      for (const step of steps) {
        const { type, mode, target } = step.item!
        if (type === 'file') continue
        if (!step.old) check([step])
        if (type === 'symlink') fs.symlinkSync(target!, step.path)
        else fs.mkdirSync(step.path, { recursive: true, mode })
        if (type === 'directory') fs.chmodSync(step.path, mode)
      }
      await inParallel(steps.filter(({ item }) => item!.type === 'file'), async (step) => {
        const data = await source.read(step.path)
        check([step])
        putFile(step, data)
      })
      await flush()
    },
  }
}
