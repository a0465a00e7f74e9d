import { coded } from '../errors.js'

/** A bundle has no modules left to find, which is what callers are told. */
export function createRequire() {
  const missing = (id: string): never => {
    throw coded('MODULE_NOT_FOUND', `Cannot find module '${id}': vfsmirror does not provide require at run time`)
  }
  return Object.assign((id: string) => missing(id), { resolve: missing })
}

export default { createRequire }
