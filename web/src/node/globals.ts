// Adds the globals that code for Node expects, where they are missing. Import it first.
import { Buffer } from 'buffer'
// @ts-expect-error The package has no types.
import process from 'process/browser.js'
import { nextTask } from '../platform.js'

type Task = (...args: unknown[]) => void

const pending = new Set<object>()

function setImmediate(task: Task, ...args: unknown[]): object {
  const handle = { ref: () => handle, unref: () => handle }
  pending.add(handle)
  nextTask(() => pending.delete(handle) && task(...args))
  return handle
}

// The package's own nextTick waits for a timer, which would hold up every stream.
Object.assign(process, {
  platform: 'linux',
  arch: 'wasm32',
  nextTick: (task: Task, ...args: unknown[]) => queueMicrotask(() => task(...args)),
})

const globals = { Buffer, process, global: globalThis, setImmediate, clearImmediate: (handle: object) => void pending.delete(handle) }
for (const [name, value] of Object.entries(globals)) {
  if (!(name in globalThis)) Object.assign(globalThis, { [name]: value })
}
