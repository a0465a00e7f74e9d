// Adds the globals that code for Node expects, where they are missing. Import it first.
import { Buffer } from 'buffer'
import process from './process.js'
import { clearImmediate, setImmediate } from './timers.js'

// A bundle is one file, and has no place in the tree.
const globals = { Buffer, process, global: globalThis, setImmediate, clearImmediate, __filename: '/index.js', __dirname: '/' }
for (const [name, value] of Object.entries(globals)) {
  if (!(name in globalThis)) Object.assign(globalThis, { [name]: value })
}
