import { coded } from '../errors.js'

/**
 * The launcher's package looks for its executable in a package for the platform, and this is that
 * platform: the process table has the launcher under any path. Its own second guess does not survive Vite.
 */
const launcherPackage = '@deepseek-ai/node-addon-landlock-run-linux-wasm32/package.json'

function missing(id: string): never {
  throw coded('MODULE_NOT_FOUND', `Cannot find module '${id}': vfsmirror does not provide require at run time`)
}

/** A bundle has no modules left to find, which is what callers are told. */
export function createRequire() {
  const resolve = (id: string) => (id === launcherPackage ? `/node_modules/${id}` : missing(id))
  return Object.assign((id: string) => missing(id), { resolve })
}

export default { createRequire }
