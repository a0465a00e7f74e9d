// Builds dist/: the two wasm files, Go's loader for them, and the TypeScript.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import esbuild from 'esbuild'
import { shrink } from './shrink.js'

process.chdir(`${import.meta.dirname}/..`)
const env = { ...process.env, GOOS: 'js', GOARCH: 'wasm' }
const run = (command: string, ...args: string[]) => execFileSync(command, args, { env, stdio: 'inherit' })

const uninlined = ['-gcflags=fmt=-l', '-gcflags=reflect=-l'] // which saves 10 KB of the download

fs.mkdirSync('dist', { recursive: true })
for (const name of ['core', 'full']) {
  const file = `dist/${name}.wasm`
  fs.rmSync(file, { force: true }) // or Go takes last time's for up to date
  run('go', 'build', '-trimpath', '-buildvcs=false', '-ldflags=-s -w', ...uninlined, `-tags=noslog,${name}`, '-o', file, './engine')
  fs.writeFileSync(file, shrink(fs.readFileSync(file)))
}

// The loader must match the compiler. Wrapped in a function, it sees only the globals it is given.
const goroot = execFileSync('go', ['env', 'GOROOT'], { encoding: 'utf8' }).trim()
const loader = fs.readFileSync(`${goroot}/lib/wasm/wasm_exec.js`, 'utf8')
fs.writeFileSync('dist/go.js', `export function loadGo(globalThis, fs, setTimeout, clearTimeout) {\n${loader}\nreturn new globalThis.Go()\n}\n`)
fs.copyFileSync('../LICENSE', 'LICENSE')

run(process.execPath, createRequire(import.meta.url).resolve('typescript/bin/tsc'))

// Vite's dev server hands the Worker of connect to the browser as it is, so that must import nothing.
const worker = 'dist/vfsmirror-worker.js'
const { metafile } = await esbuild.build({ entryPoints: [worker], outfile: worker, allowOverwrite: true, bundle: true, format: 'esm', metafile: true })
const bundled = new Set(Object.keys(metafile.inputs).flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []))
const licenceOf = (dir: string) => fs.readFileSync(`${dir}/${fs.readdirSync(dir).find((name) => /^licen[cs]e/i.test(name))}`, 'utf8')
fs.writeFileSync(`${worker}.NOTICES`, [...bundled].map((dir) => `==> ${dir.replace(/.*node_modules\//, '')} <==\n${licenceOf(dir)}\n`).join(''))
