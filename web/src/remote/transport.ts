import { coded, codeOf, type CodedError } from '../errors.js'

export interface StreamOptions {
  /** Is sent as fast as the other side takes it. If it throws, so does the stream. */
  input?: AsyncIterable<Uint8Array>
  signal?: AbortSignal
}

/**
 * The way to a session that lives elsewhere. ../tabs/operations.ts lists the names, with their
 * arguments and results. Those hold bytes, Stats and Dirents, and else only what JSON can.
 */
export interface Transport {
  /** Calls take effect once, in the order in which they are made. A change resolves when it is durable. */
  call<T = void>(name: string, ...args: unknown[]): Promise<T>
  /** Work that lasts. It starts at the first read, goes no faster than its reader, and ends with it. */
  stream<T>(name: string, args: unknown[], options?: StreamOptions): AsyncGenerator<T, void>
  /** Waits for the calls that were made, and ends the streams. */
  close(): Promise<void>
}

/** How a transport fails what it cannot repeat. */
export function interrupted(what: string): CodedError {
  return coded('ERR_INTERRUPTED', `the session's owner went away during ${what}, which may have been applied in part or in whole`)
}

/** A stream of changes that outlives its owners. The next is told to start by saying that some may have been missed. */
export async function* following<T>(transport: Transport, name: string, args: unknown[], signal?: AbortSignal): AsyncGenerator<T, void> {
  for (let resumed = false; ; resumed = true) {
    try {
      return yield* transport.stream<T>(name, [resumed, ...args], { signal })
    } catch (error) {
      if (codeOf(error) !== 'ERR_INTERRUPTED') throw error
    }
  }
}
