import { badType } from './checks.js'
import { coded } from './errors.js'
import { internals, type Session } from './session.js'

let current: ReturnType<typeof internals.get>

/** Makes a session the one behind the drop-in node:fs and node:child_process. */
export function install(session: Session): void {
  if (!internals.has(session)) throw badType('session', 'what open() resolves to', session)
  current = internals.get(session)
}

export function installed() {
  if (!current) throw coded('ERR_NO_SESSION', 'no session is installed: call install(await open(...)) before using this module')
  return current
}
