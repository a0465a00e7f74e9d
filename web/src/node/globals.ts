// Adds the globals that code for Node expects, where they are missing. Import it first.
import { Buffer } from 'buffer'
import process from './process.js'
import { clearImmediate, setImmediate } from './timers.js'

Object.assign(process, { platform: 'linux', arch: 'wasm32' })

const globals = { Buffer, process, global: globalThis, setImmediate, clearImmediate }
for (const [name, value] of Object.entries(globals)) {
  if (!(name in globalThis)) Object.assign(globalThis, { [name]: value })
}
