import { notProvided } from './errors.js'

/** A module that can be imported, but whose every function and class throws when it is used. */
export function absent(module: string): Record<string, () => never> {
  return new Proxy({}, {
    get: (_, name) =>
      typeof name === 'symbol' || name === 'then' ? undefined : function () {
        throw notProvided(`node:${module} (${name} was called)`)
      },
  })
}
