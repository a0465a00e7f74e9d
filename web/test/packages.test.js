import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { test } from 'node:test'
import { launchWorkers, skips } from './support/browser.js'
import { tempDir } from './support/temp.js'
import { modules } from './workers/packages.js'

async function underNode(t) {
  const before = process.cwd()
  process.chdir(tempDir(t))
  return modules().finally(() => process.chdir(before))
}

for (const [bundler, name] of [['esbuild', 'Chromium'], ['Vite', 'Chromium'], ['esbuild', 'Firefox']]) {
  test(`packages for Node run unchanged in ${name}, built with ${bundler}`, { skip: skips[name] }, async (t) => {
    const browser = await launchWorkers(`${import.meta.dirname}/workers/packages.js`, { bundler, browser: name })
    t.after(() => browser.close())
    const { call } = await (await browser.tab()).worker()
    await call('start')

    assert.equal(await call('probeLauncher'), 'full')
    assert.deepEqual(await call('globs'), [['src/a.ts', 'src/b.ts'], ['/p/src/a.ts']])
    assert.deepEqual(await call('fsExtra'), [['a.ts', 'b.ts'], { a: 1 }, false])
    const listing = execFileSync('tar', ['-tz'], { input: Buffer.from(await call('archive')), encoding: 'utf8' })
    assert.deepEqual(listing.trim().split('\n').sort(), ['src/', 'src/a.ts', 'src/b.ts'])
    const library = fs.readFileSync(new URL(import.meta.resolve('typescript/lib/lib.es5.d.ts')), 'utf8')
    assert.deepEqual(await call('compile', library), [[2322], 'export var a = 1;\n'])
    assert.deepEqual(await call('modules'), await underNode(t))
  })
}
