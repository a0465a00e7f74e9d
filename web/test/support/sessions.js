import { open } from 'vfsmirror'
import { internals } from '../../dist/installed.js'
import { tempDir } from './temp.js'

export const storeIn = (t) => `${tempDir(t)}/session`

export async function opened(t, options) {
  const session = await open(options)
  t.after(() => session.close().catch(() => {}))
  return session
}

export const engineOf = (session) => internals.get(session).tree.engine

/** The size of a session's wasm memory, which never shrinks. */
export const memoryOf = (session) => engineOf(session).numbers.buffer.byteLength
