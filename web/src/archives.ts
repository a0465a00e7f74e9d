// Tar archives, a piece at a time in both directions.
import { abortSignal, badType, boolean, callable, checkKeys } from './checks.js'
import type { Engine } from './engine.js'
import { abortError, checkSignal, coded } from './errors.js'
import { textOf, type Tree } from './fs/args.js'
import { fromCwd } from './fs/cwd.js'

/** A tar archive, plain or gzip. */
export type Archive = Uint8Array | ArrayBuffer | Blob | Response | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>

export interface ImportOptions {
  /** Is told the entries and the bytes of content so far, and last the totals. */
  onProgress?(progress: { entries: number; bytes: number }): void
  /** Is told of each entry that is not carried as it is. The default is a warning on the console. */
  onSkipped?(path: string, what: string): void
  signal?: AbortSignal
}

export interface ExportOptions extends ImportOptions {
  /** Writes git's hooks and settings as they are. By default, those that git would run get an inert name. */
  includeGit?: boolean
  /** Keeps the session's modes. By default, other users lose write access. */
  exactModes?: boolean
}

/** What an export keeps as it is. */
export type Kept = Required<Pick<ExportOptions, 'includeGit' | 'exactModes'>>

export function keptBy(given: ExportOptions): Kept {
  checkKeys(given, ['includeGit', 'exactModes', 'onProgress', 'onSkipped', 'signal'])
  return { includeGit: boolean('options.includeGit', given.includeGit ?? false), exactModes: boolean('options.exactModes', given.exactModes ?? false) }
}

/** What engine/tar.go says with each question, and at the end. */
interface Report {
  entries: number
  bytes: number
  skipped: [path: string, what: string][]
  piece?: Uint8Array
}

const largestPiece = 1 << 20 // the event loop gets a turn after each

function sourceOf(archive: Archive): ReadableStream<Uint8Array> | AsyncIterable<Uint8Array> | Uint8Array[] {
  if (archive instanceof Uint8Array) return [archive]
  if (archive instanceof ArrayBuffer) return [new Uint8Array(archive)]
  const shape = Object(archive)
  if ('ok' in shape && !shape.ok) throw coded('ERR_SESSION', `cannot fetch ${shape.url}: status ${shape.status}`)
  if ('body' in shape) return shape.body ?? []
  if (typeof shape.stream === 'function') return shape.stream()
  if ('getReader' in shape || Symbol.asyncIterator in shape) return shape
  throw badType('archive', 'a Uint8Array, ArrayBuffer, Blob, Response or stream', archive)
}

/** Safari cannot iterate a ReadableStream. */
async function* read(stream: ReadableStream<Uint8Array>) {
  const reader = stream.getReader()
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value
  } finally {
    reader.cancel().catch(() => {}) // it fails only if the stream has, and that was thrown
  }
}

export async function* piecesOf(archive: Archive): AsyncGenerator<Uint8Array, null> {
  const source = sourceOf(archive)
  for await (const chunk of 'getReader' in source ? read(source) : source) {
    if (!(chunk instanceof Uint8Array)) throw badType('archive', 'a stream of Uint8Array', chunk)
    for (let at = 0; at < chunk.length; at += largestPiece) yield chunk.subarray(at, at + largestPiece)
  }
  return null
}

export function checkedOptions(options: ImportOptions) {
  const { onProgress = () => {}, onSkipped = (path, what) => console.warn(`vfsmirror: ${path}: ${what}`), signal } = options
  callable('options.onProgress', onProgress)
  callable('options.onSkipped', onSkipped)
  checkSignal(abortSignal('options.signal', signal))
  return { onProgress, onSkipped, signal }
}

/** Runs one of the engine's two methods. If a step fails or the signal aborts, so does the whole. */
async function exchange(engine: Engine, method: string, args: object, options: ReturnType<typeof checkedOptions>, step: (piece?: Uint8Array) => unknown) {
  const { onProgress, onSkipped, signal } = options
  function tell({ entries, bytes, skipped }: Report) {
    for (const [path, what] of skipped) onSkipped(path, what)
    onProgress({ entries, bytes })
  }
  let interrupt: (error: Error) => void = () => {}
  const abort = () => interrupt(abortError(signal!))
  const listener = engine.serve((report: Report) => new Promise((resolve, reject) => {
    interrupt = reject
    tell(report)
    checkSignal(signal)
    Promise.resolve(step(report.piece)).then(resolve, reject)
  }))
  signal?.addEventListener('abort', abort)
  try {
    tell(await engine.request<Report>(method, { ...args, listener }))
  } finally {
    signal?.removeEventListener('abort', abort)
    engine.forget(listener)
  }
}

export async function importTar(tree: Tree, archive: Archive, path: string, options: ImportOptions): Promise<void> {
  checkKeys(options, ['onProgress', 'onSkipped', 'signal'])
  const pieces = piecesOf(archive)
  try {
    await exchange(tree.engine, 'import', { path: fromCwd(tree, textOf(path)) }, checkedOptions(options), async () => (await pieces.next()).value ?? null)
  } finally {
    pieces.return(null).catch(() => {}) // not awaited, as a source that has stalled would hold it up
  }
}

/** The engine makes the next piece only once the reader wants it. */
export function exportTar(tree: Tree, path: string, given: ExportOptions): ReadableStream<Uint8Array> {
  const args = { ...keptBy(given), path: fromCwd(tree, textOf(path)) }
  const options = checkedOptions(given)
  let wake = () => {}
  let ended: Promise<void>
  return new ReadableStream({
    start(controller) {
      function send(piece?: Uint8Array) {
        controller.enqueue(piece!) // which throws once the stream is cancelled
        if (controller.desiredSize! <= 0) return new Promise<void>((resolve) => (wake = resolve))
      }
      ended = exchange(tree.engine, 'export', args, options, send).then(() => controller.close()).catch((error) => controller.error(error))
    },
    pull: () => wake(),
    cancel() {
      wake()
      return ended // by when the store is free of it
    },
  })
}
