// For a bundler's configuration, so it runs under Node.
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'

const { resolve } = createRequire(import.meta.url)
const own = (file: string) => fileURLToPath(new URL(`node/${file}`, import.meta.url))

const plain = [
  'child_process', 'crypto', 'fs/promises', 'module', 'net', 'path', 'path/win32', 'perf_hooks', 'sqlite', 'stream/consumers', 'stream/web',
  'timers', 'timers/promises', 'url', 'vm', 'worker_threads',
]

/** The file that stands in for each of Node's modules. */
const modules: Record<string, string> = {
  ...Object.fromEntries(plain.map((name) => [name, own(`${name}.js`)])),
  assert: resolve('assert/build/assert.js'),
  'assert/strict': own('assert/strict.cjs'),
  buffer: resolve('buffer/index.js'),
  constants: own('constants.cjs'),
  events: resolve('events/events.js'),
  fs: own('fs-object.cjs'),
  os: resolve('os-browserify/browser.js'),
  'path/posix': own('path.js'),
  process: own('process-object.cjs'),
  stream: resolve('readable-stream/lib/ours/browser.js'),
  'stream/promises': resolve('readable-stream/lib/stream/promises.js'),
  string_decoder: resolve('string_decoder/lib/string_decoder.js'),
  util: own('util.cjs'),
  'util/types': own('util/types.cjs'),
  zlib: own('zlib.cjs'),
}

const entries = Object.entries(modules).flatMap(([name, file]) => [[`node:${name}`, file], [name, file]])

/** For Vite's `resolve.alias`. Each name matches only itself, so that "util/" is still the package of that name. */
export const viteAlias = entries.map(([name, replacement]) => ({ find: new RegExp(`^${name}$`), replacement }))

interface EsbuildBuild {
  onResolve(options: { filter: RegExp }, resolve: () => { path: string }): void
}

/** For esbuild's `plugins`, and as exact. */
export const esbuildAlias = {
  name: 'vfsmirror',
  setup(build: EsbuildBuild): void {
    for (const { find, replacement } of viteAlias) build.onResolve({ filter: find }, () => ({ path: replacement }))
  },
}

/** Packages import files from beneath these, which an alias that matches prefixes would capture. Bare, they find the package itself. */
const packages = ['assert', 'process', 'string_decoder', 'util']

/** For any other bundler's table of aliases. Longer names come first. */
export const alias: Record<string, string> = Object.fromEntries(
  entries.filter(([name]) => !packages.includes(name)).sort(([a], [b]) => b.length - a.length),
)
