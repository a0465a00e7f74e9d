// What a tree holds before anyone can see it.
import { Buffer } from 'buffer'
import { piecesOf, type Archive } from './archives.js'
import { badType, badValue, checkKeys, object, oneOf } from './checks.js'
import { encode, modeOf, textOf } from './fs/args.js'

/** An archive, which may be mounted at another path than "/". */
export type Image = Archive | { archive: Archive; at: string }

/** It has the shape of a mutation record. Missing parents are made. */
export type SeedEntry = {
  path: string
  /** Default 0o644 for a file and 0o755 for a directory. */
  mode?: number
  /** Default now. */
  mtimeMs?: number
} & ({ kind: 'write'; bytes: Uint8Array | string } | { kind: 'mkdir' } | { kind: 'symlink'; target: string })

export type Seed = Iterable<SeedEntry> | AsyncIterable<SeedEntry>

const usualModes = { write: 0o644, mkdir: 0o755, symlink: 0o777 }

export async function concat(pieces: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const all = []
  for await (const piece of pieces) all.push(piece)
  return Buffer.concat(all)
}

function absolutePath(name: string, value: unknown): string {
  const path = textOf(value, name)
  if (!path.startsWith('/')) throw badValue(name, 'must be an absolute path', value)
  return path
}

async function layerOf(image: Image) {
  const mounted = 'archive' in Object(image) ? (image as { archive: Archive; at: string }) : { archive: image as Archive, at: '/' }
  checkKeys(mounted, ['archive', 'at'], 'image')
  const at = absolutePath('image.at', mounted.at)
  return { at, tar: mounted.archive instanceof Uint8Array ? mounted.archive : await concat(piecesOf(mounted.archive)) }
}

function entryOf(entry: SeedEntry) {
  const kind = oneOf('entry.kind', object('entry', entry).kind, ['write', 'mkdir', 'symlink'] as const)
  const { mode = usualModes[kind], mtimeMs = Date.now() } = entry
  if (!Number.isFinite(mtimeMs)) throw badType('entry.mtimeMs', 'a finite number', mtimeMs)
  const common = { kind, path: `.${absolutePath('entry.path', entry.path)}`, mode: modeOf(mode, 'entry.mode'), mtimeMs }
  if (entry.kind === 'symlink') return { ...common, target: textOf(entry.target, 'entry.target') }
  if (entry.kind !== 'write') return common
  const bytes = encode('entry.bytes', entry.bytes)
  return { ...common, bytes: typeof bytes === 'string' ? Buffer.from(bytes) : bytes }
}

/** The layers as engine/images.go takes them. */
export async function layersOf(images: Image[] = [], seed?: Seed): Promise<object[]> {
  if (!Array.isArray(images)) throw badType('images', 'an instance of Array', images)
  const layers: object[] = await Promise.all(images.map(layerOf))
  if (seed === undefined) return layers
  const entries = []
  for await (const entry of seed) entries.push(entryOf(entry))
  return [...layers, { entries }]
}
