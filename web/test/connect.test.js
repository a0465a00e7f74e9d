import assert from 'node:assert/strict'
import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import { after, before, describe, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { Ledger } from '../dist/tabs/ledger.js'
import { bundle, launch, skips } from './support/browser.js'
import { mirrorctl } from './support/mirrorctl.js'
import { engineOf, opened, storeIn } from './support/sessions.js'
import { tempDir } from './support/temp.js'

async function site() {
  const contents = `import 'vfsmirror/globals'; import * as steps from './workers/tab.js'; globalThis.steps = steps`
  const workers = { 'vfsmirror-worker': fileURLToPath(import.meta.resolve('vfsmirror/worker')), trap: `${import.meta.dirname}/workers/trap.js` }
  return {
    ...(await bundle({ stdin: { contents, resolveDir: import.meta.dirname }, outfile: '/page.js' })),
    ...(await bundle({ entryPoints: workers, outdir: '/' })),
    '/index.html': '<!doctype html><script type=module src=page.js></script>',
  }
}

test('a change that a tab sent again is known, though the tab has gone meanwhile', async (t) => {
  const engine = engineOf(await opened(t, { file: storeIn(t) }))
  const request = { tab: 'a', id: 2, oldest: 2 }
  const first = new Ledger(engine)
  first.begin([request])
  first.record(request, { id: 2, value: '/made' })
  first.save()
  const second = new Ledger(engine)
  second.forget('a')
  second.save()
  assert.deepEqual([second.earlierReply(request), new Ledger(engine).tabs], [{ id: 2, value: '/made' }, []])
})

for (const [name, skip] of Object.entries(skips)) describe(`connect in ${name}`, { skip }, () => {
  let browser
  before(async () => {
    browser = await launch(await site(), { browser: name })
  })
  after(() => browser?.close())

  /** Opens a tab, and returns a function that runs a step of workers/tab.js in it. */
  async function tab(t, ...start) {
    const page = await browser.context.newPage()
    t.after(() => page.close())
    await page.goto(browser.origin)
    async function run(step, ...args) {
      const { value, error } = await page.evaluate(async ([step, args]) => {
        try {
          return { value: await globalThis.steps[step](...args) }
        } catch ({ code, message, stack }) {
          return { error: { code, message, stack } }
        }
      }, [step, args])
      if (error) throw Object.assign(new Error(error.message), { code: error.code, cause: error.stack })
      return value
    }
    if (start.length > 0) await run('start', ...start)
    return Object.assign(run, { close: () => page.close() })
  }

  test("a second tab gets Node's values and errors, streams and commands", async (t) => {
    const options = { name: 'values', shell: true }
    const [owner, guest] = [await tab(t, options), await tab(t, options)]
    assert.deepEqual(await guest('streamAround', 9e6), [1, 9e6, 'the network is gone', ['from', 'to']])
    assert.deepEqual(await guest('values'), {
      stats: [true, true, '100600', 1500, true, 'bigint'],
      entries: ['true,f,false,false', 'true,l,false,true', 'true,parts,false,false', 'true,sub,true,false'],
      texts: ['74657874', 'abc', 'ex'],
      globbed: ['sub'],
      swaps: [false, true, 'two'],
      missing: { name: 'Error', isError: true, code: 'ENOENT', errno: -2, syscall: 'rename', path: '/none', dest: '/d/x' },
      refusals: [
        'ERR_INVALID_ARG_TYPE', 'ERR_NOT_PROVIDED', 'ERR_INVALID_ARG_TYPE', 'ERR_NOT_PROVIDED', 'ENOENT', 'ABORT_ERR', 'ERR_INVALID_ARG_VALUE', 'ERR_INVALID_ARG_VALUE',
        'ERR_INVALID_ARG_VALUE', 'ERR_INVALID_ARG_VALUE',
      ],
    })
    assert.deepEqual(await guest('commitWithGit'), ['first\n'])

    const result = await guest('exec', 'cat; echo $A >made; echo >/outside', { input: 'é', env: { A: 'a' }, cwd: '/d', mode: 'workspace-write', workspace: '/d' })
    assert.deepEqual([result.status, result.stdout, await owner('call', 'readFile', '/d/made', 'utf8')], [1, 'é', 'a\n'])
    assert.match(result.stderr, /permission denied/)
    assert.equal((await guest('exec', 'sleep 1000', { timeout: 1 })).signal, 'SIGTERM')
    await assert.rejects(guest('exec', ['no-such-command']), { code: 'ENOENT' })
    assert.deepEqual(await guest('stopFlood'), ['AbortError', 2])

    await assert.rejects(tab(t, { name: 'values' }), { code: 'ERR_STORE_IN_USE', message: /other options \(shell\)/ })
    await assert.rejects(guest('start', { name: 'other', wasm: '/missing.wasm' }), { code: 'ERR_WASM_NOT_LOADED' })
    await guest('close')
    await guest('start', options)
    await owner('close')
    await assert.rejects(owner('call', 'stat', '/'), { code: 'ERR_SESSION_CLOSED' })
    assert.deepEqual(await guest('call', 'readdir', '/to'), ['f'])
  })

  test("the owning tab closes in the middle of another's writes, and each is applied once", async (t) => {
    const options = { name: 'takeover' }
    const owners = [await tab(t, options), await tab(t, options)]
    const writer = await tab(t, options)
    await writer('watch', '/')
    await writer('startWriting', '/log')
    for (const [i, owner] of owners.entries()) {
      await writer('writesMore')
      await owner.close()
      await writer('sees', 'rename null', i + 1) // until then, the Worker of the closed tab may still answer
    }
    await writer('writesMore')
    const count = await writer('stopWriting')
    assert.equal(await writer('call', 'readFile', '/log', 'utf8'), Array.from({ length: count }, (_, i) => `${i + 1}\n`).join(''))
    await writer('sees', `rename log-${count}`)
  })

  for (const point of ['before-flush', 'after-flush']) {
    test(`an owner that is lost ${point} leaves each call its own answer`, async (t) => {
      const options = { name: point, shell: true }
      const [owner, guest] = [await tab(t, options, point), await tab(t, options)]
      await guest('watch', '/')
      await guest('begin', ['exec', 'hello >>/ran; touch /running; sleep 1000'])
      await guest('sees', 'rename running')
      await guest('exec', 'sync') // or the files may be lost with the owner
      await guest('begin', ['rmdir', '/late'], ['mkdir', '/late'], ['mkdir', '/a/b', { recursive: true }], ['appendFile', '/trap', 'spring the trap'], ['flush'], ['rename', '/a', '/c'])
      await guest('trapped')
      await owner.close()
      assert.deepEqual(await guest('outcomes'), ['ERR_INTERRUPTED', 'ENOENT', 'done', '/a', 'done', 'done', 'done'])
      assert.deepEqual(await guest('call', 'readdir', '/'), ['c', 'late', 'ran', 'running', 'trap'])
      assert.equal((await guest('exec', 'cat /ran /trap')).stdout, 'from the Worker\nspring the trap')
    })
  }

  test('a push to a server that does not answer holds up no other call, and ends with its owner', async (t) => {
    const silent = http.createServer().listen(0, '127.0.0.1')
    t.after(() => silent.close().closeAllConnections())
    await once(silent, 'listening')
    const [owner, guest] = [await tab(t, { name: 'pushing' }), await tab(t, { name: 'pushing' })]
    await Promise.all([once(silent, 'request'), guest('begin', ['push', { url: `http://127.0.0.1:${silent.address().port}`, token: '' }], ['mkdir', '/d'])])
    assert.deepEqual(await owner('call', 'readdir', '/'), ['d'])
    await owner.close()
    assert.deepEqual(await guest('outcomes'), ['ERR_INTERRUPTED', 'done'])
  })

  test('a failing store is reported while its owner lives', async (t) => {
    const page = await tab(t, { name: 'failing', shell: true }, 'failure')
    await assert.rejects(page('call', 'writeFile', '/trap', 'spring the trap'), { code: 'EIO' })
  })

  test('a page that hides flushes, and a closed session is a store for mirrorctl', async (t) => {
    const options = { name: 'kept', shell: true }
    const page = await tab(t, options, 'nowhere')
    await page('hide')
    await page('flushed')
    await page('call', 'writeFile', '/f', 'old')
    await page('snapshots', 'create', 'before')
    await assert.rejects(page('exec', 'quit'), { code: 'ERR_INTERRUPTED' }) // and the tab starts another Worker
    await page('call', 'writeFile', '/f', 'new')
    await assert.rejects(page('filesOf', 'kept'), { code: 'ERR_STORE_IN_USE' })
    await page('close')

    const dir = tempDir(t)
    for (const [file, bytes] of await page('filesOf', 'kept')) fs.writeFileSync(`${dir}/${file}`, Buffer.from(bytes))
    mirrorctl('verify', `${dir}/kept.log`)
    mirrorctl('salvage', `${dir}/kept.log`, `${dir}/native.db`)
    for (const store of [`${dir}/kept.log`, `${dir}/native.db`]) {
      assert.equal(mirrorctl('cat', store, '/f') + mirrorctl('cat', '--at', 'before', store, '/f'), 'newold')
    }
  })
})
