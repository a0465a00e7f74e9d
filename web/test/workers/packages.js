// Unchanged packages for Node, at work in a Worker. Each function returns what a test compares.
import assert from 'node:assert/strict'
import { exec } from 'node:child_process'
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import posix from 'node:path/posix'
import win32 from 'node:path/win32'
import process from 'node:process'
import { json } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { StringDecoder } from 'node:string_decoder'
import { setTimeout } from 'node:timers/promises'
import { promisify } from 'node:util'
import { createGzip, gunzipSync } from 'node:zlib'
import { probe } from '@deepseek-ai/node-addon-landlock-run'
import fastGlob from 'fast-glob'
import extra from 'fs-extra'
import * as tar from 'tar'
import ts from 'typescript'
import { install, open } from 'vfsmirror'

export async function start() {
  install(await open({ shell: true }))
  await extra.outputFile('/p/src/a.ts', 'export const a: number = 1\n')
  await extra.outputFile('/p/src/b.ts', "import { a } from './a'\nexport const b: string = a\n")
  process.chdir('/p')
}

export const probeLauncher = () => probe()
export const globs = async () => [fastGlob.sync('**/*.ts').sort(), (await fastGlob('src/a*', { absolute: true }))]

export async function fsExtra() {
  await extra.copy('src', 'copy')
  await extra.move('copy', 'deep/er/moved')
  await extra.writeJson('deep/settings.json', { a: 1 })
  const found = [await extra.readdir('deep/er/moved'), await extra.readJson('deep/settings.json')]
  await extra.remove('deep')
  return [...found, await extra.pathExists('deep')]
}

/** Returns an archive, for a real tar to read. */
export async function archive() {
  await tar.create({ file: '/out.tgz', gzip: true }, ['src'])
  for (const sync of [true, false]) {
    extra.emptyDirSync('/out')
    await tar.extract({ file: '/out.tgz', cwd: '/out', sync })
    assert.equal(fs.readFileSync('/out/src/b.ts', 'utf8'), fs.readFileSync('src/b.ts', 'utf8'))
  }
  return [...fs.readFileSync('/out.tgz')]
}

export function compile(library) {
  fs.writeFileSync('/lib.es5.d.ts', library) // where it looks, beside __filename
  const program = ts.createProgram(ts.sys.readDirectory('src', ['.ts']), { outDir: 'out', lib: ['lib.es5.d.ts'], module: ts.ModuleKind.ESNext })
  program.emit()
  const errors = program.getSemanticDiagnostics(program.getSourceFile('src/b.ts')).map(({ code }) => code)
  return [errors, ts.sys.readFile('/p/out/a.js')]
}

/** It gives the same under Node. */
export async function modules() {
  fs.writeFileSync('f.json', '{"é":1}')
  await pipeline(fs.createReadStream('f.json'), createGzip(), fs.createWriteStream('f.gz'))
  return [
    path.relative(process.cwd(), path.resolve('a/b')), posix.join('a', '../b'), win32.parse('C:\\a\\b.c').root, path.win32 === win32,
    await json(fs.createReadStream('f.json')), String(gunzipSync(fs.readFileSync('f.gz'))), await setTimeout(1, 'late'),
    await setTimeout(1e6, 0, { signal: AbortSignal.timeout(1) }).catch(({ name }) => name),
    createHash('sha1').update('é').digest('hex'), new StringDecoder().write(Buffer.from('aé').subarray(0, 2)),
    await promisify(exec)('cat f.json'), process === globalThis.process,
  ]
}
