import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { after, before, describe, test } from 'node:test'
import { open } from 'vfsmirror'
import { launchWorkers, skip, skips } from './support/browser.js'
import { tempDir } from './support/temp.js'
import { orders } from './workers/orders.js'

async function image(files) {
  const session = await open()
  for (const [name, text] of Object.entries(files)) {
    session.fs.mkdirSync(name.replace(/[^/]*$/, ''), { recursive: true })
    session.fs.writeFileSync(name, text)
  }
  return [...(await session.exportTar().finally(session.close))]
}

for (const [name, skip] of Object.entries(skips)) describe(`in ${name}`, { skip }, () => {
  let browser, page
  before(async () => {
    browser = await launchWorkers(`${import.meta.dirname}/workers/steps.js`, { browser: name })
    page = await browser.tab()
  })
  after(() => browser?.close())

  async function start(t, options, tab = page) {
    const worker = await tab.worker()
    t.after(() => worker.terminate().catch(() => {}))
    return Object.assign(worker, await worker.call('start', options))
  }

  test('a session outlives its Worker, with no isolation and no flush', async (t) => {
    const first = await start(t, { name: 'a/../é' })
    assert.deepEqual([first.created, first.isolated], [true, false])
    await first.call('save', '/large', 3 << 20)
    assert.equal(await first.call('copyByStreams', '/large', '/copy'), true)
    await first.call('call', 'renameSync', '/large', '/moved')
    await first.call('saved')
    await first.terminate()

    const second = await start(t, { name: 'a/../é' })
    assert.deepEqual([second.created, second.recovery], [false, 'it was not closed'])
    await second.call('call', 'renameSync', '/copy', '/large')
    assert.equal(await second.call('holds', '/large', 3 << 20), true)
    await assert.rejects(second.call('absent'), /does not provide node:vm/)
    await second.call('close')
    assert.deepEqual(await second.call('list'), ['a/../é'])
    await second.call('remove', { name: 'a/../é' })
    assert.deepEqual(await second.call('list'), [])
    await assert.rejects(second.call('start', { name: 'a/../é', mustExist: true }), { code: 'ENOENT' })
  })

  test('a second tab is told that the store is in use, until the first is closed', async (t) => {
    const tab = await browser.tab()
    await (await start(t, { name: 'shared' }, tab)).call('save', '/f', 10)
    await assert.rejects(start(t, { name: 'shared', lockWait: 100 }), { code: 'ERR_STORE_IN_USE', message: /another tab/ })
    await assert.rejects((await start(t)).call('remove', { name: 'shared', lockWait: 0 }), { code: 'ERR_STORE_IN_USE' })
    await tab.close()
    assert.equal(await (await start(t, { name: 'shared' })).call('holds', '/f', 10), true)
  })

  test('a damaged store is an error, and can be salvaged', async (t) => {
    const worker = await start(t, { name: 'damaged' })
    await worker.call('call', 'mkdirSync', '/a-name-to-find')
    await worker.call('save', '/f', 5000)
    await worker.call('close')
    await worker.call('damage', 'damaged', 'a-name-to-find')
    await assert.rejects(worker.call('start', { name: 'damaged' }), { code: 'ERR_STORE_DAMAGED' })
    assert.notDeepEqual((await worker.call('verify', { name: 'damaged' })).damage, [])
    await worker.call('salvage', { name: 'damaged' }, { name: 'rescued' })
    await worker.call('start', { name: 'rescued' })
    assert.equal(await worker.call('holds', '/f', 5000), true)
  })

  test('a fork is whole, or an error until it is repeated', async (t) => {
    const [source, copy] = [{ name: 'source' }, { name: 'copy', lockWait: 30_000 }]
    const first = await start(t, source)
    await first.call('save', '/f', 3 << 20)
    await first.call('snapshot', 'before')
    await first.call('save', '/f', 10)
    await assert.rejects(first.call('fork', { ...source, lockWait: 0 }), { code: 'EEXIST' })
    await assert.rejects(first.call('fork', copy, { at: 'missing' }), { code: 'ENOENT' })
    assert.equal((await first.call('list')).includes('copy'), false)
    await first.call('save', '/g', 3 << 20)
    await first.call('forkAndHang', copy, 2 << 20)
    await first.terminate()

    const second = await start(t, source)
    await assert.rejects(start(t, copy), { code: 'ERR_STORE_UNFINISHED' })
    await second.call('fork', copy, { at: 'before' })
    await assert.rejects(second.call('fork', copy), { code: 'EEXIST' })
    await second.terminate()
    const third = await start(t, copy)
    assert.deepEqual([third.created, third.recovery, await third.call('holds', '/f', 3 << 20)], [false, '', true])
  })

  for (const version of name === 'Chromium' ? [4, 5, 6] : [6]) {
    for (const polling of [false, true]) {
      test(`chokidar ${version}, ${polling ? 'polling' : 'watching'}`, async (t) => {
        assert.deepEqual(await (await start(t)).call('watchWith', version, polling), [
          'addDir /w', 'addDir /w/sub', 'add /w/sub/old', 'add /w/sub/new', 'change /w/sub/new', 'unlink /w/sub/new', 'addDir /w/late', 'add /w/late/f',
        ])
      })
    }
  }

  for (const polling of [false, true]) {
    test(`chokidar 6 follows a root through several missing levels, ${polling ? 'polling' : 'watching'}`, async (t) => {
      assert.deepEqual((await (await start(t)).call('watchFarAhead', polling)).slice(-2), ['addDir /a/b/c', 'add /a/b/c/f'])
    })
  }

  test('glob, lines, web streams and blobs need nothing of Node', async (t) => {
    assert.deepEqual(await (await start(t)).call('readInOtherWays'), [['d/f.txt'], ['é', 'b'], 'é\nb', 'é\nb'])
  })

  test('graceful-fs can patch the module and extend its streams', async (t) => {
    assert.equal(await (await start(t)).call('copyGracefully'), 'text')
  })

  test('a Worker that is terminated at any moment leaves a whole state, no older than its last fsync', async (t) => {
    const options = { name: 'churn' }
    const terminations = process.env.VFSMIRROR_TORTURE ? 100 : 3
    for (let i = 0; i < terminations; i++) {
      const durable = await page.evaluate(([options, delay]) => new Promise((resolve, reject) => {
        const [worker, channel] = [new Worker('/worker.js', { type: 'module' }), new BroadcastChannel('durable')]
        let last
        channel.onmessage = ({ data }) => {
          if (!last) setTimeout(() => (worker.terminate(), channel.close(), resolve(last)), delay)
          last = data
        }
        worker.onmessage = ({ data }) => reject(new Error(data.error.message))
        worker.postMessage(['churn', [options]])
      }), [options, (i * 67) % 200])
      const next = await start(t, options)
      assert.ok((await next.call('roundsKept')) >= durable)
      await next.call('close')
      await next.terminate()
    }
  })

  test('a Worker that never yields still writes behind', async (t) => {
    for (const how of [{ step: 'writes' }, { step: 'reads' }, { step: 'methods', awaits: true }]) {
      const busy = await start(t, { name: how.step })
      await busy.call('hog', how)
      await busy.terminate()
      assert.equal(await (await start(t, { name: how.step })).call('call', 'readFileSync', '/first', 'utf8'), 'kept', how.step)
    }
  })

  test('ticks, promises, immediates and streams keep the order of Node', async (t) => {
    const want = await orders(tempDir(t))
    for (const key of Object.keys(want).filter((key) => key.includes(', '))) want[key] = '12' // Node 20 itself fails some
    assert.deepEqual(await (await start(t)).call('orders', '/'), want)
  })

  test("a session survives its caller's stack overflow", async (t) => {
    assert.equal(await (await start(t, { name: 'overflow' })).call('overflowStack'), 50)
  })

  test("the browser's refusals have codes", async (t) => {
    for (const [code, ...refusal] of [
      ['ERR_NO_OPFS', 'StorageManager', 'getDirectory', 'SecurityError'],
      ['ERR_STORE_IN_USE', 'FileSystemFileHandle', 'createSyncAccessHandle', 'InvalidStateError'],
      ['EIO', 'FileSystemDirectoryHandle', 'getFileHandle', 'UnknownError'],
    ]) await assert.rejects((await start(t)).call('startWhileRefused', ...refusal), { code })
  })

  test('the example keeps a session in a directory handle', async (t) => {
    const want = { cut: '644 long', 'c/settings': '644 {}', 'c/b/log': '644 onetwo' }
    assert.deepEqual(await (await start(t)).call('mirrorToDirectory'), [want, want])
  })

  test('a preview boots, and then boots a newer image', async (t) => {
    const boot = async (files) => start(t, { name: 'preview', roots: ['/workspace'], images: [await image(files)] })
    const first = await boot({ '/app/main.js': 'one', '/app/old.js': 'old', '/workspace/README': 'first' })
    await first.call('firstBoot')
    await first.terminate()
    const second = await boot({ '/app/main.js': 'two', '/workspace/README': 'second', '/workspace/extra': '' })
    assert.deepEqual(await second.call('listing'), {
      'app/main.js': '644 two',
      'workspace/README': '644 first',
      'workspace/credentials': '600 secret',
      'workspace/settings.json': '644 {"theme":"dark"}',
      'workspace/skills/a.md': '644 # a',
    })
  })

  test('isomorphic-git commits across a terminated Worker, and real git agrees', async (t) => {
    const ids = []
    for (const message of ['one', 'two']) {
      const worker = await start(t, { name: 'git' })
      ids.unshift(await worker.call('commit', message))
      await worker.terminate()
    }
    const cwd = tempDir(t)
    const input = Buffer.from(await (await start(t, { name: 'git' })).call('exportTar', '/repo'))
    execFileSync('tar', ['-x', '--no-same-owner'], { cwd, input })
    const git = (...args) => execFileSync('git', args, { cwd, encoding: 'utf8' })
    assert.equal(git('fsck', '--strict', '--full'), '')
    assert.equal(git('log', '--format=%H'), `${ids.join('\n')}\n`)
    assert.equal(git('status', '--porcelain'), '')
  })

  test("the launcher's own package runs commands in all three modes", async (t) => {
    const worker = await start(t, { shell: true })
    const run = (grants, script) => worker.call('run', grants, script)
    const writing = (...roots) => ({ readOnly: ['/'], readWrite: ['/dev/null', ...roots] })
    const denied = async (grants, script) => {
      const { status, stderr } = await run(grants, script)
      assert.notEqual(status, 0, script)
      assert.match(stderr, /EACCES: permission denied/, script)
    }
    const prints = async (grants, script, stdout) => assert.deepEqual(await run(grants, script), { status: 0, stdout, stderr: '' })

    assert.equal(await worker.call('probeLauncher'), 'full')
    const failure = await worker.call('launchSync', '--ro', '/missing', '--', 'true')
    assert.deepEqual([failure.status, failure.stderr], [125, 'landlock-run: cannot open rule path: /missing: No such file or directory\n'])
    await assert.rejects(worker.call('launchSync', '--ro', '/', '--', 'true'), /does not provide spawnSync beyond/)

    await prints(null, 'mkdir /a /b && echo secret > /outside', '')
    await prints(writing(), 'cat /outside; echo gone > /dev/null; cat /dev/null', 'secret\n')
    await denied(writing(), 'echo x > /a/f')
    await denied(writing(), 'echo x > /tmp/f')
    await prints(writing('/tmp', '/a'), 'echo 1 > /a/f; echo 2 > /tmp/f; cat /a/f /tmp/f', '1\n2\n')
    assert.equal(await worker.call('call', 'readFileSync', '/dsh/tmp/f', 'utf8'), '2\n')
    await denied(writing('/tmp', '/a'), 'mv /a/f /b/f')
    await denied(writing('/tmp', '/a'), 'mv /outside /a/stolen')

    const race = (own, other) => [writing(own), `for i in 1 2 3; do echo $i >> ${own}/log; sleep 0.01; echo $i >> ${other}/log; done`]
    for (const { stderr } of await worker.call('runTogether', race('/a', '/b'), race('/b', '/a'))) assert.equal(stderr.match(/permission denied/g).length, 3)
    await prints(null, 'cat /outside /a/f /a/log /b/log; ls /b', 'secret\n1\n1\n2\n3\n1\n2\n3\nlog\n')
  })

  test('a command that spins leaves the Worker alive, and can be killed', async (t) => {
    const worker = await start(t, { shell: true })
    for (const script of ['while :; do :; done', '(while :; do :; done)', 'yes | cat > /dev/null', 'echo | sed ":a;ba"', 'sleep 1000']) {
      assert.deepEqual(await worker.call('killSpinning', script), [null, 'SIGTERM'], script)
    }
  })
})

test('a full quota fails fsync, and recovers by deleting or by growing', { skip }, async (t) => {
  const browser = await launchWorkers(`${import.meta.dirname}/workers/steps.js`)
  t.after(() => browser.close())
  const page = await browser.tab()
  const devtools = await browser.context.newCDPSession(page)
  const setQuota = (quotaSize) => devtools.send('Storage.overrideQuotaForOrigin', { origin: browser.origin, quotaSize })
  await setQuota(20 << 20)
  const worker = await page.worker()
  await worker.call('start', { name: 'full' })

  const size = 500_000
  let count = 0
  const fill = () => assert.rejects(async () => { while (count < 200) await worker.call('save', `/f${count++}`, size) }, { code: 'ENOSPC', message: /fsync/ })
  await fill()
  assert.equal(await worker.call('holds', `/f${count - 1}`, size), true)
  assert.equal(await worker.call('lastError'), 'ENOSPC')

  const full = count
  for (let i = 0; i < 10; i++) await worker.call('call', 'unlinkSync', `/f${i}`)
  await fill()
  assert.ok(count - full > 5, `deleting ten files made room for ${count - full}`)

  await setQuota(100 << 20)
  await worker.call('save', '/last', size)
  await worker.terminate()
  const next = await page.worker()
  await next.call('start', { name: 'full' })
  for (let i = 10; i < count; i++) assert.equal(await next.call('holds', `/f${i}`, size), true)
})
