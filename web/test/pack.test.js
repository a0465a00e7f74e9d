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

/** client.test.js runs those that need a server: all of guides/agents.md, and push and pull. */
function snippets() {
  const docs = fs.readdirSync(`${web}/../docs`, { recursive: true }).filter((name) => name.endsWith('.md') && !name.endsWith('agents.md')).sort()
  const pages = ['../README.md', 'README.md', ...docs.map((name) => `../docs/${name}`)]
  const blocks = pages.flatMap((page) => [...fs.readFileSync(`${web}/${page}`, 'utf8').matchAll(/^```[jt]s\r?\n(.*?)^```/gms)].map(([, code]) => code))
  return blocks.filter((code) => !code.includes('session.push('))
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
  for (const name of ['esbuild', 'vite']) fs.symlinkSync(`${web}/node_modules/${name}`, `${cwd}/node_modules/${name}`, 'junction')
  fs.symlinkSync(`${web}/node_modules/chokidar6`, `${cwd}/node_modules/chokidar`, 'junction')

  const [readme, worker, records, processes, build, watching, page, intro, ...others] = snippets()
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
    assert.equal(node(records), "write /app/log 4 two\n\nflushed\n")
    assert.equal(node(processes), "0 HELLO\n\n")
  })

  // Each Worker has a session of its own, and a page that says what it has heard from it.
  const done = "\nconsole.log('done')"
  const workers = [[watching, 'add /workspace/skills/a.md'], [processes, '0 HELLO'], [readme + done, 'done'], [intro + done, 'done']]
  const relay = (name) => `console.log = (...words) => new BroadcastChannel('said').postMessage('${name}: ' + words.join(' '))\n`
  const wanted = ['page: 1 /notes.md', 'own: hello', ...workers.map(([, want], i) => `${i}: ${want}`)]
  const start = (file) => `new Worker(new URL('./${file}', import.meta.url), { type: 'module' })`
  const sources = {
    ...Object.fromEntries(workers.map(([code], i) => [`worker${i}.js`, relay(i) + code.replace("'preview'", `'${i}'`).replace("'app.tar", "'/app.tar")])),
    'worker.js': worker,
    'page.js': `window.said = []; window.channel = new BroadcastChannel('said'); channel.onmessage = ({ data }) => said.push(data)
      window.workers = [${workers.map((_, i) => start(`worker${i}.js`))}]
      ${relay('page')}${page}
      const own = await connect({ name: 'own', shell: true, worker: () => ${start('worker.js')} })
      said.push('own: ' + (await own.exec('greet')).stdout)`,
    'index.html': '<!doctype html><script type=module src=/page.js></script>',
    'vite.config.js': "import { viteAlias } from 'vfsmirror/alias'; export default { resolve: { alias: viteAlias }, worker: { format: 'es' }, publicDir: false }",
  }
  for (const [name, code] of Object.entries(sources)) fs.writeFileSync(`${cwd}/${name}`, code)

  const builds = {
    esbuild() {
      node(build.replace("worker: 'worker.js'", `$&, ${workers.map((_, i) => `worker${i}: 'worker${i}.js'`)}`))
      fs.copyFileSync(`${cwd}/index.html`, `${cwd}/public/index.html`)
      return `${cwd}/public`
    },
    Vite() {
      run(process.execPath, 'node_modules/vite/bin/vite.js', 'build', '--logLevel', 'error')
      return `${cwd}/dist`
    },
  }
  await t.test("runs the manual's page from Vite's dev server, with no configuration", { skip }, async (t) => {
    fs.writeFileSync(`${cwd}/dev.html`, `<script type=module>${page}</script>`)
    const { createServer } = await import('vite')
    const options = { root: cwd, configFile: false, logLevel: 'error', optimizeDeps: { entries: 'dev.html' }, server: { host: '127.0.0.1', port: 0 } }
    const server = await (await createServer(options)).listen()
    t.after(() => server.close())
    const browser = await launch({})
    t.after(() => browser.close())
    const tab = await browser.context.newPage()
    const said = tab.waitForEvent('console', (message) => message.text().startsWith('1 /notes.md'))
    await tab.goto(`${server.resolvedUrls.local[0]}dev.html`)
    await said
  })

  for (const [bundler, make] of Object.entries(builds)) {
    await t.test(`runs the manual in Chromium, built with ${bundler}`, { skip }, async (t) => {
      const dir = make()
      const names = fs.readdirSync(dir, { recursive: true }).filter((name) => fs.statSync(`${dir}/${name}`).isFile())
      const browser = await launch({ ...Object.fromEntries(names.map((name) => [`/${name}`, fs.readFileSync(`${dir}/${name}`)])), '/app.tar.gz': await appImage() })
      t.after(() => browser.close())
      const tab = await browser.context.newPage()
      const errors = []
      tab.on('pageerror', (error) => errors.push(error.stack))
      await tab.goto(browser.origin)
      const missing = () => tab.evaluate((wanted) => wanted.filter((want) => !window.said?.some((line) => line.startsWith(want))), wanted)
      await until(async () => errors.length > 0 || (await missing()).length === 0).catch(() => {})
      assert.deepEqual([errors, await missing()], [[], []])
    })
  }
})

test('core.wasm stays within its budget', () => {
  const { length } = gzipSync(fs.readFileSync(`${web}/dist/core.wasm`), { level: 9 })
  assert.ok(length <= 1.4e6, `${length} bytes, gzipped`)
})

test('npm run demo serves the page on loopback', { skip: process.platform === 'win32' }, async (t) => {
  const npm = spawn('npm', ['run', '--silent', '--ignore-scripts', 'demo', '--', '0'], { cwd: web, detached: true, stdio: ['ignore', 'pipe', 'inherit'] })
  t.after(() => process.kill(-npm.pid))
  const [line] = await once(npm.stdout, 'data')
  const [origin] = String(line).match(/http:\/\/127\.0\.0\.1:\d+/)
  assert.match(await (await fetch(origin)).text(), /<title>vfsmirror/)
})
