import { badType } from './checks.js'
import { coded } from './errors.js'
import type { Tree } from './fs/args.js'
import type { Session } from './session.js'

interface Parts {
  tree: Tree
  shell: boolean
}

/** What the drop-in modules need of a session. */
export const internals = new WeakMap<Session, Parts>()

let current: Parts | undefined

/** Makes a session the one behind the drop-in node:fs, node:child_process and process.cwd(). */
export function install(session: Session): void {
  if (!internals.has(session)) throw badType('session', 'what open() resolves to', session)
  current = internals.get(session)
}

export const installedTree = () => current?.tree

export function installed(): Parts {
  if (!current) throw coded('ERR_NO_SESSION', 'no session is installed: call install(await open(...)) before using this module')
  return current
}
