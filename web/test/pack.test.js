// Uses the package as its users do: from the tarball, outside the checkout, with the code of the manual.
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { open } from 'vfsmirror'
import { launch, skip } from './support/browser.js'
import { tempDir } from './support/temp.js'
import { until } from './support/until.js'

const web = `${import.meta.dirname}/..`

const typed = `
  import { open, type Session } from 'vfsmirror'
  import { alias } from 'vfsmirror/alias'
  const session: Session = await open({ file: 'session', shell: true })
  await session.fs.promises.appendFile('/log', session.created ? 'new ' : 'resumed ')
  const [name]: string[] = session.fs.globSync('/l*')
  const text: string = session.fs.readFileSync(name, 'utf8')
  session.childProcess.execFile('wc', ['-w', name], (_error, stdout) => {
    console.log(text + stdout.trim(), 'node:fs' in alias)
    void session.close()
  })`

function snippets() {
  const pages = ['../README.md', 'README.md', ...fs.readdirSync(`${web}/../docs`).filter((name) => name.endsWith('.md')).map((name) => `../docs/${name}`)]
  return pages.flatMap((page) => [...fs.readFileSync(`${web}/${page}`, 'utf8').matchAll(/^```[jt]s\r?\n(.*?)^```/gms)].map(([, code]) => code))
}

async function appImage() {
  const session = await open()
  session.fs.mkdirSync('/workspace/skills', { recursive: true })
  session.fs.writeFileSync('/workspace/skills/a.md', '')
  return gzipSync(await session.exportTar().finally(session.close))
}

test('the packed tarball', async (t) => {
  const cwd = tempDir(t)
  const run = (command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] })
  const node = (code) => run(process.execPath, '--input-type=module', '-e', code)
  const tarball = run('npm', 'pack', '--silent', '--ignore-scripts', web).trim()
  fs.writeFileSync(`${cwd}/package.json`, '{"type":"module"}')
  run('npm', 'install', '--silent', '--prefer-offline', '--no-audit', `./${tarball}`)
  fs.symlinkSync(`${web}/node_modules/esbuild`, `${cwd}/node_modules/esbuild`, 'junction')
  fs.symlinkSync(`${web}/node_modules/chokidar6`, `${cwd}/node_modules/chokidar`, 'junction')

  const [readme, intro, build, watching, processes, ...others] = snippets()
  assert.deepEqual(others, [], 'no test runs these snippets')

  await t.test('type-checks and runs', () => {
    fs.writeFileSync(`${cwd}/main.ts`, typed)
    run(process.execPath, `${web}/node_modules/typescript/bin/tsc`, '--strict', '--module', 'nodenext', '--target', 'es2022', '--skipLibCheck', 'main.ts')
    assert.equal(run(process.execPath, 'main.js'), 'new 1 /log true\n')
    assert.equal(run(process.execPath, 'main.js'), 'new resumed 2 /log true\n')
  })

  await t.test('runs the manual under Node', async () => {
    for (const code of [readme, intro]) node(code.replace(/\{ name: .*\) \/\/ .* under Node, (.*)/, '$1)'))
    const session = await open({ file: `${cwd}/session.log`, mustExist: true })
    assert.deepEqual(session.fs.globSync('**/*.md').sort(), ['notes.md', 'notes/today.md'])
    await session.close()
    assert.equal(node(processes), "0 [ 'listing' ]\n")
  })

  await t.test('runs the manual in Chromium', { skip }, async (t) => {
    const files = { '/app.tar.gz': await appImage() }
    const done = "\nconsole.log('done')"
    const workers = [[watching, 'add /workspace/skills/a.md'], [processes, '0 [listing]'], [readme + done, 'done'], [intro + done, 'done']]
    for (const [i, [code]] of workers.entries()) {
      fs.writeFileSync(`${cwd}/worker.js`, code)
      node(build)
      files[`/${i}.js`] = fs.readFileSync(`${cwd}/public/worker.js`)
    }
    for (const name of ['core.wasm', 'full.wasm']) files[`/${name}`] = fs.readFileSync(`${cwd}/public/${name}`)
    const browser = await launch(files)
    t.after(() => browser.close())
    for (const [i, [, want]] of workers.entries()) {
      const page = await browser.context.newPage()
      const said = []
      page.on('console', (message) => said.push(message.text())).on('pageerror', (error) => said.push(error.stack))
      await page.goto(browser.origin)
      await page.evaluate((url) => void (window.worker = new Worker(url, { type: 'module' })), `/${i}.js`)
      await until(() => said.some((line) => line.startsWith(want))).catch(() => assert.fail(`no "${want}" among ${said.join('\n')}`))
      await page.close()
      await until(() => freed(browser))
    }
  })
})

/** Lets the next Worker have the store, however slowly the last one ends. */
async function freed({ context, origin }) {
  const [page] = context.pages()
  await page.goto(origin)
  return page.evaluate(async () => (await navigator.storage.getDirectory()).removeEntry('vfsmirror', { recursive: true }).then(() => true, (error) => error.name === 'NotFoundError'))
}

test('npm run demo serves the page on loopback', { skip: process.platform === 'win32' }, async (t) => {
  const npm = spawn('npm', ['run', '--silent', '--ignore-scripts', 'demo', '--', '0'], { cwd: web, detached: true, stdio: ['ignore', 'pipe', 'inherit'] })
  t.after(() => process.kill(-npm.pid))
  const [line] = await once(npm.stdout, 'data')
  const [origin] = String(line).match(/http:\/\/127\.0\.0\.1:\d+/)
  assert.match(await (await fetch(origin)).text(), /<title>vfsmirror/)
})
