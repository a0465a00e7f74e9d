// Mutation records, for subscribers and for a sink of the caller's own.
import { boolean, callable, checkKeys, integer, object } from './checks.js'
import type { Engine } from './engine.js'
import { coded } from './errors.js'
import { textOf, type Tree } from './fs/args.js'
import { fromCwd } from './fs/cwd.js'

interface Change {
  /** The number of its commit. The records of one operation share it. */
  seq: number
  /** Clean and absolute, with symlinks resolved. */
  path: string
  ino: number
  parentIno: number
  /** The permission bits. */
  mode: number
  mtimeMs: number
  ctimeMs: number
  /** Whether the name was added, replaced or removed. */
  entryChanged: boolean
  /** Marks all records of a rename. Those at the destination have `from`. */
  moved: boolean
  from?: string
}

export interface WriteMutation extends Change {
  kind: 'write'
  size: number
  /** The bytes that were written or cut off. It is empty for a move or a link. */
  changed: { offset: number; length: number }
  /** The earlier size, if only a tail was added. */
  appendOffset?: number
  /** The whole content after the commit. It is read on first use, which must come before the handler is done. */
  readonly bytes: Uint8Array<ArrayBuffer>
  /** A part of the content, for as long. */
  slice(start?: number, end?: number): Uint8Array<ArrayBuffer>
}

/** One change to one name. A remove takes all that is beneath the name, and a chmod may be of the times too. */
export type VfsMutation = WriteMutation | (Change & { kind: 'symlink'; target: string }) | (Change & { kind: 'mkdir' | 'remove' | 'chmod' })

/** It gets the next record once the promise that it returns, if any, has settled. An overflow stands for all that it fell too far behind to get. */
export type Subscriber = (mutation: VfsMutation | { kind: 'overflow' }) => unknown

export interface SubscribeOptions {
  /** Limits the records to those at or beneath it, and those that add or remove a name above it. */
  path?: string
  /** Starts with a record for each entry that is there. */
  existing?: boolean
}

export interface Subscription extends Disposable {
  close(): void
}

/** Keeps a session somewhere. It gets every record, and one call at a time. */
export interface VfsMutationSink {
  /** If it throws or rejects, the next change or flush offers the same record again. */
  record(mutation: VfsMutation): unknown
  /** Resolves once all that it has taken is durable. */
  flush(): unknown
}

/** Lets a handler read a write's content until it is done, which is how long the engine keeps that. */
async function lend<T extends { kind: string }>(engine: Engine, listener: number, mutation: T, handler: (mutation: T) => unknown): Promise<void> {
  let lent = true
  let whole: Uint8Array | undefined
  const { path, size } = mutation as unknown as WriteMutation
  function slice(start = 0, end = size) {
    if (!lent) throw coded('ERR_INVALID_STATE', `the bytes of ${path} can be read only until the record's handler is done`)
    const at = integer('start', start, 0, size)
    const into = new Uint8Array(Math.min(integer('end', end, at), size) - at)
    engine.call('readRecord', { listener, at, into })
    return into
  }
  function bytes() {
    whole ??= slice()
    return whole
  }
  try {
    await handler(mutation.kind === 'write' ? Object.defineProperties(mutation, { slice: { value: slice }, bytes: { get: bytes } }) : mutation)
  } finally {
    lent = false
  }
}

export function subscribe(tree: Tree, subscriber: Subscriber, options: SubscribeOptions = {}): Subscription {
  const { engine } = tree
  callable('subscriber', subscriber)
  checkKeys(options, ['path', 'existing'])
  const args = { path: fromCwd(tree, textOf(options.path ?? '/')), existing: boolean('options.existing', options.existing ?? false) }
  const listener: number = engine.serve((mutation: Parameters<Subscriber>[0]) =>
    lend(engine, listener, mutation, subscriber).catch((error) => console.error('vfsmirror: a subscriber failed:', error)),
  )
  try {
    engine.call('subscribe', { ...args, listener })
  } catch (error) {
    engine.forget(listener)
    throw error
  }
  function close() {
    engine.forget(listener)
    engine.tell('unwatch', listener)
  }
  return { close, [Symbol.dispose]: close }
}

export function checkSink(sink: unknown): void {
  callable('sink.record', object('sink', sink).record)
  callable('sink.flush', object('sink', sink).flush)
}

/** Returns the listener that engine/sink.go asks: with a record, or with null for a flush. */
export function serveSink(engine: Engine, sink: VfsMutationSink): number {
  const listener: number = engine.serve((mutation: VfsMutation | null) =>
    mutation ? lend(engine, listener, mutation, (lent) => sink.record(lent)) : sink.flush(),
  )
  return listener
}
