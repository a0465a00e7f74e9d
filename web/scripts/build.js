// Builds dist/: the two wasm files, Go's loader for them, and the TypeScript.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import { joinSegments } from './segments.js'

process.chdir(`${import.meta.dirname}/..`)
const env = { ...process.env, GOOS: 'js', GOARCH: 'wasm' }
const run = (command, ...args) => execFileSync(command, args, { env, stdio: 'inherit' })

// Inlining makes code larger, so the packages that no everyday call spends time in go without.
const ours = (names) => names.map((name) => `github.com/vfsmirror/vfsmirror/${name}`)
const cold = [
  'archive/tar', 'compress/gzip', 'context', 'encoding/json', 'fmt', 'internal/bisect', 'internal/fmtsort', 'internal/godebug', 'internal/poll',
  'internal/reflectlite', 'log/...', 'os', 'reflect', 'syscall/...', 'time',
  ...ours(['hydrate', 'internal/journal', 'internal/schema', 'internal/tarball', 'mirror', 'watch', 'web/engine']),
]
const flags = ['-trimpath', '-buildvcs=false', '-ldflags=-s -w', ...cold.map((name) => `-gcflags=${name}=-l`)]

fs.mkdirSync('dist', { recursive: true })
for (const name of ['core', 'full']) {
  const file = `dist/${name}.wasm`
  fs.rmSync(file, { force: true }) // or Go takes last time's for up to date
  run('go', 'build', ...flags, `-tags=noslog,${name}`, '-o', file, './engine')
  fs.writeFileSync(file, joinSegments(fs.readFileSync(file)))
}

// The loader must match the compiler. Wrapped in a function, it sees only the globals it is given.
const goroot = execFileSync('go', ['env', 'GOROOT'], { encoding: 'utf8' }).trim()
const loader = fs.readFileSync(`${goroot}/lib/wasm/wasm_exec.js`, 'utf8')
fs.writeFileSync('dist/go.js', `export function loadGo(globalThis, fs, setTimeout, clearTimeout) {\n${loader}\nreturn new globalThis.Go()\n}\n`)
fs.copyFileSync('../LICENSE', 'LICENSE')

run(process.execPath, createRequire(import.meta.url).resolve('typescript/bin/tsc'))
