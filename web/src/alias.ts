// For a bundler's configuration, so it runs under Node.
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'

const { resolve } = createRequire(import.meta.url)

const own = {
  'fs/promises': 'fs/promises.js',
  fs: 'fs-object.cjs',
  constants: 'constants.cjs',
  ...Object.fromEntries(['child_process', 'module', 'timers', 'url', 'vm', 'net', 'worker_threads', 'sqlite'].map((name) => [name, `${name}.js`])),
}
const packages = {
  'stream/promises': 'readable-stream/lib/stream/promises.js',
  stream: 'readable-stream/lib/ours/browser.js',
  buffer: 'buffer/index.js',
  events: 'events/events.js',
  os: 'os-browserify/browser.js',
  path: 'path-browserify/index.js',
}

const files = [
  ...Object.entries(own).map(([name, file]) => [name, fileURLToPath(new URL(`node/${file}`, import.meta.url))]),
  ...Object.entries(packages).map(([name, file]) => [name, resolve(file)]),
]

/** The file that stands in for each of Node's modules, under its name with and without "node:". Longer names come first. */
export const alias: Record<string, string> = {
  ...Object.fromEntries(files.flatMap(([name, file]) => [[`node:${name}`, file], [name, file]])),
  'node:process': resolve('process/browser.js'), // the bare name finds the same package, and an alias would capture "process/"
}
