// Everything here runs against a real mirrorctl, so it shares one build of that.
import { Client as McpClient, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { after, before, describe, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { connect, Server } from 'vfsmirror/client'
import { bundle, launch, skip } from './support/browser.js'
import { compare } from './support/compare.js'
import { mirrorctl, mirrorctlPath } from './support/mirrorctl.js'
import { repository } from './support/server.js'
import { opened, storeIn } from './support/sessions.js'

let place, address, server
let count = 0
before(async () => {
  place = repository()
  address = (await place.serve()).address
  server = new Server(address)
})
after(() => place?.close())

const fresh = (options) => server.create(`s${count++}`, options)
const addressOf = ({ url }) => ({ url, token: address.token })

const shell = async (session, script) => (await promisify(session.childProcess.exec)(script)).stdout

async function all(iterable) {
  const items = []
  for await (const item of iterable) items.push(item)
  return items
}

describe('the client', () => {
  async function asNodeFs() {
    const { fs, close } = await fresh()
    return { fs: { promises: fs }, close }
  }

  compare('answers as fs.promises does', async ({ fs: { promises: fs }, at, attempt }) => {
    for (const name of ['f', 'd', 'link', 'dangling', 'loop', 'missing', 'f/x', 'd/sub/../g']) {
      for (const call of ['stat', 'lstat', 'access', 'readlink', 'realpath', 'readdir']) await attempt(() => fs[call](at(name)))
      if (name !== 'd') await attempt(() => fs.readFile(at(name)))
    }
    const odd = Buffer.concat([Buffer.from(at('d/sub/%2F ?#é')), Buffer.from([0xff])])
    for (const step of [
      () => fs.writeFile(odd, 'ff00', { encoding: 'hex', mode: 0o600 }), () => fs.readFile(odd, 'base64'), () => fs.stat(odd),
      () => fs.readdir(at('d/sub'), 'buffer'), () => fs.unlink(odd),
      () => fs.writeFile(at('f'), '', { flag: 'wx' }), () => fs.writeFile(at('d'), ''), () => fs.writeFile(at('missing/x'), ''),
      () => fs.appendFile(at('link'), 'more'), () => fs.truncate(at('f'), 12), () => fs.readFile(at('f'), 'utf8'),
      () => fs.writeFile(at('parts'), ['a', Buffer.from('b')]), () => fs.readFile(at('parts')),
      () => fs.mkdir(at('d')), () => fs.mkdir(at('a/b/c'), { recursive: true, mode: 0o700 }), () => fs.stat(at('a/b')),
      () => fs.mkdir(at('a'), { recursive: true }), () => fs.mkdir(at('f'), { recursive: true }),
      () => fs.rmdir(at('a')), () => fs.rmdir(at('f')), () => fs.unlink(at('a')), () => fs.rm(at('a')), () => fs.rm(at('missing')),
      () => fs.rm(at('missing'), { force: true }), () => fs.rm(at('a'), { recursive: true }),
      () => fs.chmod(at('f'), 0o751), () => fs.copyFile(at('f'), at('copy')), () => fs.stat(at('copy')), () => fs.copyFile(at('f'), at('copy'), 1),
      () => fs.copyFile(at('f'), at('f')), () => fs.link(at('f'), at('hard')), () => fs.stat(at('f')), () => fs.link(at('f'), at('hard')),
      () => fs.symlink('d', at('f')), () => fs.symlink('../f', at('d/up')), () => fs.rename(at('hard'), at('d')), () => fs.rename(at('hard'), at('d/h')),
      () => fs.utimes(at('link'), 1, 1234.5), async () => (await fs.stat(at('f'))).mtimeMs,
      () => fs.lutimes(at('link'), 1, new Date(7)), async () => Math.round((await fs.lstat(at('link'))).mtimeMs),
      () => fs.cp(at('d'), at('e/f'), { recursive: true, filter: async (name) => !name.endsWith('/h') }), () => fs.readlink(at('e/f/up')),
      () => fs.cp(at('d'), at('d/sub/x'), { recursive: true }).catch(({ code }) => code),
      async () => (await fs.readdir(at('e'), { recursive: true })).sort(), () => fs.readdir(at('d'), { withFileTypes: true }),
      async () => (await fs.mkdtemp(at('t-'))).length, () => fs.access(at('parts'), 1),
    ]) await attempt(step)
  }, asNodeFs)

  test('globs as the engine does', async (t) => {
    const [here, there] = [await opened(t, { shell: true }), await fresh()]
    const script = 'mkdir -p /a/b/c /a/.h; touch /a/x.js /a/b/y.js /a/b/c/z.ts /a/.h/w.js; ln -s b /a/l; ln -s . /a/loop'
    await shell(here, script)
    await there.exec(script)
    for (const [pattern, options] of [['**/*.js', { cwd: '/a' }], ['/a/*/c/*'], ['a/**', { exclude: ['**/c'] }], ['a/l/../*.{js,ts}']]) {
      const found = await all(there.fs.glob(pattern, options))
      assert.notEqual(found.length, 0)
      assert.deepEqual(found.sort(), here.fs.globSync(pattern, options).sort())
    }
  })

  test('keeps the order of calls on one path, and streams', async () => {
    const { fs } = await fresh()
    const digits = [...'0123456789'.repeat(4)]
    const results = await Promise.all([fs.mkdir('/d'), ...digits.map((digit) => fs.appendFile('d/log', digit)), fs.readFile('/d/log', 'utf8')])
    assert.equal(results.at(-1), digits.join(''))
    assert.deepEqual([await fs.compareAndWrite('/d/log', 'x'.repeat(40), ''), await fs.compareAndWrite('/d/log', digits.join(''), '')], [false, true])
    assert.deepEqual(await all(fs.readStream('/d/log')), [])

    const data = randomBytes(2_500_000)
    await new Blob([data]).stream().pipeTo(fs.writeStream('/big'))
    assert.ok(Buffer.concat(await all(fs.readStream('/big', { start: 5 }))).equals(data.subarray(5)))
    const reader = fs.readStream('/big').getReader()
    await reader.read()
    await fs.rename('/d/log', '/big')
    await assert.rejects(async () => { for (;;) assert.ok(!(await reader.read()).done) }, { code: 'ESTALE' })
    await assert.rejects(fs.writeFile('/big', 'x', { flag: 'r+' }), { code: 'ERR_NOT_PROVIDED' })
  })

  test('runs commands, carries archives and forks', async () => {
    const session = await fresh({ template: 'starter' })
    const { exec, snapshots } = session
    assert.deepEqual(await exec('cat; echo $A >&2; exit 3', { input: 'é', env: { A: 'b' } }), { status: 3, signal: null, stdout: 'é', stderr: 'b\n' })
    assert.equal((await exec('sleep 100', { timeout: 50 })).signal, 'SIGTERM')
    assert.equal((await exec(['touch', '/app/x'], { mode: 'read-only' })).status, 1)
    const stop = new AbortController()
    await assert.rejects(exec('echo started; sleep 100', { signal: stop.signal, onOutput: () => stop.abort() }), { name: 'AbortError' })

    await snapshots.create('a/b')
    await session.importTar(await session.exportTar('/app'), '/copy')
    assert.deepEqual(await session.fs.readdir('/copy'), ['run.sh'])
    await assert.rejects(session.exportTar('/app', { includeGit: true }), { code: 'ERR_INVALID_ARG_VALUE' })
    await session.fork({ name: 'forked' }, { at: 'a/b' })
    assert.deepEqual(await (await server.connect('forked')).fs.readdir('/'), ['app'])
    await server.delete('forked')
    assert.ok(!(await server.list()).includes('forked'))
    await snapshots.create('last')
    assert.deepEqual((await snapshots.prune({ keepLast: 1 })).map(({ name }) => name), ['a/b'])

    await assert.rejects(connect({ url: session.url, token: 'wrong' }), { code: 'EACCES', causes: ['unauthorized'] })
    await session.close()
    await assert.rejects(session.fs.stat('/'), { code: 'ERR_SESSION_CLOSED' })
  })

  test('finds the server that holds a session, and watches across a handover', async () => {
    const other = await place.serve()
    await (await new Server(other.address).create('moves')).fs.writeFile('/a', 'there')
    const { fs, close } = await server.connect('moves')
    const events = fs.watch('/')
    const first = events.next()
    await fs.appendFile('/a', '!')
    assert.deepEqual((await first).value, { eventType: 'change', filename: 'a' })
    await other.stop()
    assert.deepEqual((await events.next()).value, { eventType: 'rename', filename: null })
    assert.equal(await fs.readFile('/a', 'utf8'), 'there!')
    const last = events.next()
    await close()
    assert.ok((await last).done)
  })

  test('does a whole turn in Chromium, and keeps a session that the browser clears', { skip }, async (t) => {
    const contents = `import * as steps from './workers/client.js'; globalThis.steps = steps`
    const browser = await launch({
      ...(await bundle({ stdin: { contents, resolveDir: import.meta.dirname }, outfile: '/page.js' })),
      ...(await bundle({ entryPoints: [fileURLToPath(import.meta.resolve('vfsmirror/worker'))], outdir: '/' })),
      '/index.html': '<!doctype html><script type=module src=page.js></script>',
    })
    t.after(() => browser.close())
    const { address: allowing } = await place.serve('--origin', browser.origin)
    const page = await browser.context.newPage()
    const fetched = []
    page.on('request', (request) => fetched.push(request.url()))
    await page.goto(browser.origin)
    assert.deepEqual(await page.evaluate((address) => globalThis.steps.turn(address), allowing), {
      seen: 'run.sh', stdout: 'edited\n', streamed: 'ited\n', changed: ['added /app/out', 'changed /app/run.sh'], denied: 'EACCES',
      after: [['run.sh'], 'echo one\r\necho two\r\n'],
    })
    assert.ok(!fetched.some((url) => url.endsWith('.wasm')))

    await new Server(allowing).create('kept')
    const grant = await new Server(allowing).grant('kept', { mode: 'danger-full-access' })
    assert.deepEqual(await page.evaluate((address) => globalThis.steps.keep(address), grant), {
      pushed: { paths: ['/note'], bytes: 4 }, pulled: 'kept', code: 'ERR_CONFLICT', paths: ['/note'],
    })
  })
})

describe('push and pull', () => {
  const describeTree = String.raw`find / -mindepth 1 ! -path '/dsh*' -printf '%p %y %m %l\n' | sort; find / -type f ! -path '/dsh*' -exec sha256sum {} + | sort`

  async function pair(t) {
    const [here, there] = [await opened(t, { file: storeIn(t), shell: true }), await fresh()]
    const sides = { here: (script) => shell(here, script), there: async (script) => (await there.exec(script)).stdout }
    const assertSame = async () => assert.equal(await sides.there(describeTree), await sides.here(describeTree))
    return { here, there, to: addressOf(there), run: sides, assertSame }
  }

  for (const [direction, side] of [['push', 'here'], ['pull', 'there']]) {
    test(`${direction} copies every kind of change, and only changes`, async (t) => {
      const { here, there, to, run, assertSame } = await pair(t)
      for (const script of [
        'mkdir -p /a/b/c /e /x; echo 1 >/a/b/c/f; echo 2 >/g; ln /g /h; ln -s a /l; head -c 4300000 /dev/urandom >/big; touch "/a b%" /x/y',
        'mkdir -p /many/{1..20}; touch /many/{1..20}/f; mv /a /moved; chmod 700 /e /g; ln -sfn e /l; echo more >>/big',
        'rm -r /moved /l /h /x; echo file >/moved; mkdir -p /l/m; ln -s g /x; rm /big',
      ]) {
        await run[side](script)
        await here[direction](to)
        await assertSame()
      }
      await run[side]('echo 3 >/g')
      assert.deepEqual(await here[direction](to), { paths: ['/g'], bytes: 2 })
      assert.deepEqual([await here.push(to), await here.pull(to)], [{ paths: [], bytes: 0 }, { paths: [], bytes: 0 }])
      assert.deepEqual([(await here.snapshots.list()).length, (await there.snapshots.list()).length], [1, 1])
    })
  }

  test('both refuse when both sides have changed', async (t) => {
    const { here, to, run, assertSame } = await pair(t)
    await run.here('mkdir /d; echo base >/f')
    await here.push(to)
    for (const [ours, theirs, paths, undo] of [
      ['echo aaa >/f; touch -d @1 /f', 'echo bbb >/f; touch -d @1 /f', ['/f'], 'echo base >/f'],
      ['rmdir /d', 'touch /d/new', ['/d/new'], 'rm -rf /d; mkdir /d'],
      ['touch /d/new', 'rmdir /d; ln -s / /d', ['/d'], 'rm -rf /d; mkdir /d'],
    ]) {
      await Promise.all([run.here(ours), run.there(theirs)])
      const states = () => Promise.all([run.here(describeTree), run.there(describeTree)])
      const before = await states()
      await assert.rejects(here.push(to, { merge: true }), { code: 'ERR_CONFLICT', paths })
      await assert.rejects(here.pull(to, { merge: true }), { code: 'ERR_CONFLICT' })
      assert.deepEqual(await states(), before)
      await Promise.all([run.here(undo), run.there(undo)])
    }
    await Promise.all([run.here('touch /ours; echo same >/f'), run.there('touch /theirs; echo same >/f')])
    await assert.rejects(here.push(to), { code: 'ERR_CONFLICT', paths: ['/theirs'] })
    await assert.rejects(here.pull(to), { code: 'ERR_CONFLICT', paths: ['/ours'] })
    assert.deepEqual((await here.push(to, { merge: true })).paths, ['/ours', '/theirs'])
    await assertSame()
    await run.here('rm /ours /theirs')
    assert.deepEqual((await here.push(to)).paths, ['/ours', '/theirs'])
  })

  /** The token is asked for before each request, which lets a test act between any two. */
  function before(n, { url, token }, act) {
    let asked = 0
    return { url, token: async () => (asked++ === n && (await act()), token) }
  }

  for (const [direction, source, target] of [['push', 'here', 'there'], ['pull', 'there', 'here']]) {
    test(`${direction} loses nothing to a write or a failure before any of its requests`, async (t) => {
      const { here, to, run, assertSame } = await pair(t)
      for (let n = 0, acted = true; acted; n++) {
        acted = false
        await run[source](`echo cut ${n} >/f; rm -f /old*; touch /old${n}`)
        await here[direction](before(n, to, () => Promise.reject(new Error('offline')))).catch(({ message }) => assert.equal(message, 'offline'))
        await here[direction](to)
        await assertSame()

        await run[source](`echo ours ${n} >/f`)
        const write = () => ((acted = true), run[target](`echo them ${n} >/f`))
        await here[direction](before(n, to, write)).catch(({ code }) => assert.equal(code, 'ERR_CONFLICT'))
        if (!acted) assert.ok(n > 5)
        else {
          await run[source](`echo again ${n} >/f`)
          await assert.rejects(here[direction](to), { code: 'ERR_CONFLICT' })
          assert.equal(await run[target]('cat /f'), `them ${n}\n`)
          await run[source](`echo them ${n} >/f`)
          await here[direction](to)
        }
      }
    })
  }
})

test('the guide runs', async (t) => {
  const blocksOf = (guide) => [...readFileSync(`${import.meta.dirname}/../../docs/guides/${guide}`, 'utf8').matchAll(/^```js\r?\n(.*?)^```/gms)].map(([, code]) => code)
  const snippets = [...blocksOf('agents.md'), blocksOf('browser.md').find((code) => code.includes('session.push('))].map((code) => code.replace(/^import .*/, ''))
  const code = snippets.join('').replace('http://127.0.0.1:7420', address.url).replace("template: 'app'", "template: 'starter'")
    .replace(/^for await (.*) console.log\(filename\)/m, "const timer = setInterval(fs.appendFile, 20, '/app/run.sh', '#')\nfor await $1 { seen = filename; break }\nclearInterval(timer)")
  const run = new (async () => {}).constructor('Server', 'connect', 'operatorToken', 'session', `let seen\n${code}\nawait fs.stat('/')\nreturn [status, stdout, seen]`)
  const session = await opened(t, { file: storeIn(t) })
  assert.deepEqual(await run(Server, connect, address.token, session), [0, '2 notes.txt\n', 'run.sh'])
  assert.deepEqual(session.fs.readdirSync('/app'), ['run.sh'])
})

describe('the official MCP client', () => {
  async function agent(t, transport) {
    const client = new McpClient({ name: 'test', version: '1' })
    await client.connect(transport)
    t.after(() => client.close())
    async function use(name, args, fails = false) {
      const { isError = false, content } = await client.callTool({ name, arguments: args })
      assert.equal(isError, fails, content[0].text)
      return content[0].text
    }
    return Object.assign(use, { client })
  }

  async function turn(use) {
    assert.equal((await use.client.listTools()).tools.length, 9)
    await use('snapshot', { name: 'before' })
    const [, version] = /^1\techo one\n2\techo two\n.*CRLF, version (\S+)\]$/.exec(await use('read', { path: 'run.sh' }))
    await use('edit', { path: 'run.sh', old_text: 'one\necho two', new_text: 'three', version })
    assert.equal(await use('bash', { command: 'tr -d "\\r" <run.sh | bash | tee out' }), 'three\n[exit status 0]')
    assert.match(await use('write', { path: '/outside', content: '' }, true), /only \/app/)
    assert.equal(await use('diff', { snapshot: 'before', names_only: true }), 'added /app/out\nchanged /app/run.sh\n')
    await use('restore', { snapshot: 'before' })
    assert.equal(await use('grep', { pattern: 'echo|three' }), '/app/run.sh:1:echo one\n/app/run.sh:2:echo two\n')
  }

  const onStdio = (store, env) => new StdioClientTransport({ command: mirrorctlPath(), args: ['mcp', store, ...(env ? [] : ['--workspace', '/app'])], env })

  test('does a whole turn on stdio, and goes on when the owner of the store is killed', async (t) => {
    const store = `${place.dir}/clone.db`
    mirrorctl('clone', place.repo, 'starter', store)
    const transport = onStdio(store)
    const owner = await agent(t, transport)
    const guest = await agent(t, onStdio(store))
    await turn(guest)
    assert.equal(await owner('bash', { command: 'sleep 1000 &>/dev/null &', timeout_seconds: 60 }), '[exit status 0]')
    await owner('write', { path: 'last', content: 'acknowledged' })
    const ended = new Promise((resolve) => (owner.client.onclose = resolve))
    process.kill(transport.pid, 'SIGKILL')
    await ended
    assert.match(await guest('read', { path: 'last' }), /^1\tacknowledged\n/)
    assert.equal(mirrorctl('cat', store, '/app/last'), 'acknowledged')
  })

  for (const way of ['HTTP', 'stdio to a URL']) test(`does a whole turn over ${way}, under a token`, async (t) => {
    const name = `agent${count++}`
    await server.create(name, { template: 'starter' })
    const { url, token } = await server.grant(name, { mode: 'workspace-write', workspace: '/app' })
    const requestInit = { headers: { Authorization: `Bearer ${token}` } }
    await turn(await agent(t, way === 'HTTP' ? new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }) : onStdio(url, { VFSMIRROR_TOKEN: token })))
  })
})
