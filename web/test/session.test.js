import assert from 'node:assert/strict'
import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { list, open, remove, salvage, verify } from 'vfsmirror'
import { mirrorctlPath } from './support/mirrorctl.js'
import { engineOf, memoryOf, opened, storeIn } from './support/sessions.js'
import { tempDir } from './support/temp.js'
import { sleep, until } from './support/until.js'

/** The arguments for a Node that opens a session and runs code. */
const program = (options, code) => [
  '--input-type=module', '-e',
  `import { open } from '${import.meta.resolve('vfsmirror')}'; const session = await open(${JSON.stringify(options)}), { fs } = session; ${code}`,
]

test('one writer at a time, and a kill needs no clean-up', async (t) => {
  const file = storeIn(t)
  const code = `const fd = fs.openSync('/log', 'a'); for (let i = 0; ; i++) { fs.writeSync(fd, i + '\\n'); fs.fsyncSync(fd); process.getBuiltinModule('fs').writeSync(1, '.') }`
  const child = spawn(process.execPath, program({ file }, code), { stdio: ['ignore', 'pipe', 'inherit'] })
  t.after(() => child.kill('SIGKILL'))
  let acknowledged = 0
  child.stdout.on('data', (dots) => (acknowledged += dots.length))
  await until(() => acknowledged > 300) // past a compaction
  await assert.rejects(open({ file, lockWait: 0 }), { code: 'ERR_STORE_IN_USE' })
  await assert.rejects(remove({ file, lockWait: 0 }), { code: 'ERR_STORE_IN_USE' })
  child.kill('SIGKILL')
  await once(child, 'close')

  const session = await opened(t, { file })
  assert.match(session.recovery, /not closed/)
  const lines = session.fs.readFileSync('/log', 'utf8').split('\n').slice(0, -1)
  assert.ok(lines.length >= acknowledged)
  assert.deepEqual(lines, lines.map((_, i) => String(i)))
})

test('Node stays for unsaved changes and persistent watchers only', async (t) => {
  const file = storeIn(t)
  const run = (code) => execFileSync(process.execPath, program({ file }, code), { encoding: 'utf8', timeout: 30_000 })
  run(`fs.watch('/', { persistent: false }); fs.watchFile('/f', () => {}).unref(); fs.writeFileSync('/f', 'late')`)
  assert.equal(run(`const w = fs.watch('/'); setTimeout(() => (console.log(fs.readFileSync('/f', 'utf8')), w.close()), 200).unref()`), 'late\n')
})

for (const end of ['process.exit(0)', 'throw new Error()']) {
  test(`changes survive ${end}`, async (t) => {
    const file = storeIn(t)
    spawnSync(process.execPath, program({ file }, `fs.writeFileSync('/f', 'x'); ${end}`))
    assert.equal((await verify({ file })).bytes, 1)
  })
}

test('sessions with similar names keep apart', async (t) => {
  const dir = tempDir(t)
  const files = [`${dir}/preview-2`, `${dir}/preview`]
  for (const file of files) {
    const session = await open({ file })
    assert.equal(session.created, true)
    await session.close()
  }
  await remove({ file: files[1] })
  assert.deepEqual(await list(dir), [files[0]])
})

test('list, verify, salvage and remove', async (t) => {
  const dir = tempDir(t)
  const [file, copy, notes] = ['a', 'b', 'notes'].map((name) => `${dir}/${name}`)
  const session = await open({ file })
  session.fs.writeFileSync('/good', 'sound')
  session.fs.writeFileSync('/bad', 'content to damage')
  await session.close()
  assert.throws(() => session.fs.statSync('/'), { code: 'ERR_SESSION_CLOSED' })
  assert.deepEqual(await verify({ file }), { entries: 2, bytes: 22, damage: [], recovery: '' })

  const log = fs.readFileSync(file)
  log[log.indexOf('content to damage')]++
  fs.writeFileSync(file, log)
  const reader = await open({ file, readOnly: true })
  assert.throws(() => reader.fs.readFileSync('/bad'), { code: 'EIO', message: /damaged/ })
  assert.throws(() => reader.fs.mkdirSync('/d'), { code: 'EROFS' })
  await reader.close()
  assert.deepEqual((await salvage({ file }, { file: copy })).damage.map(({ path }) => path), ['/bad'])
  await assert.rejects(salvage({ file }, { file: copy }), { code: 'EEXIST' })
  assert.deepEqual((await opened(t, { file: copy })).fs.readdirSync('/'), ['good'])

  fs.truncateSync(file)
  await assert.rejects(open({ file }), { code: 'ERR_STORE_DAMAGED' })
  fs.writeFileSync(notes, 'not a store')
  for (const call of [open, remove, verify]) await assert.rejects(call({ file: notes }), { code: 'ERR_NOT_A_STORE' })
  assert.deepEqual(await list(dir), [file, copy])
  await remove({ file })
  await assert.rejects(open({ file, mustExist: true }), { code: 'ENOENT' })
  assert.deepEqual(fs.readdirSync(dir), ['b', 'b.vfsmirror-spare', 'notes'])
})

test('bad options are refused', async (t) => {
  const dir = tempDir(t)
  const file = `${dir}/session`
  const mistakes = ['name', new URL('file:///x'), { path: 'x' }, { name: undefined }, { file: '' }, { file, lockWait: 'x' }, { roots: '/one' }, { roots: [null] }, { readOnly: 'false' }, { images: Buffer.alloc(9) }]
  for (const options of mistakes) await assert.rejects(open(options), TypeError)
  for (const call of [remove, verify, (to) => salvage({ file }, to)]) await assert.rejects(call({ file, lockwait: 0 }), /has only the keys/)
  await assert.rejects(open({ shell: true, wasm: new URL(import.meta.resolve('vfsmirror/core.wasm')) }), /full\.wasm/)
  await assert.rejects(open({ name: 'x' }), { code: 'ERR_NO_OPFS' })
  await assert.rejects(open({ file, images: [Buffer.from('<html>')] }), /image 0: not a tar archive/)
  assert.deepEqual(await list(dir), [])
  await assert.rejects(open({ wasm: '/missing.wasm' }), { code: 'ERR_WASM_NOT_LOADED' })
  await (await open({ file, roots: ['/a'] })).close()
  await assert.rejects(open({ file, roots: ['/b'] }), /leave out/)
  const { fs, childProcess, roots } = await opened(t, { file, maxBytes: 10 })
  assert.deepEqual(roots, ['/a'])
  assert.throws(() => fs.writeFileSync('/a/f', 'more than ten'), { code: 'ENOSPC' })
  assert.throws(() => childProcess.spawn('true'), /shell: true/)
})

test('a panic is a thrown error, and the store opens again', async (t) => {
  const file = storeIn(t)
  const session = await open({ file })
  session.fs.writeFileSync('/f', 'kept', { flush: true })
  assert.throws(() => engineOf(session).enter(0).stat(2 ** 30), { code: 'ERR_ENGINE_PANIC', message: /out of range/ })
  assert.throws(() => session.fs.statSync('/f'), { code: 'ERR_ENGINE_PANIC' })
  await assert.rejects(session.close(), { code: 'ERR_ENGINE_PANIC' })
  assert.equal((await opened(t, { file })).fs.readFileSync('/f', 'utf8'), 'kept')
})

test("a session survives its caller's stack overflow, wherever that strikes", async (t) => {
  const file = storeIn(t)
  const session = await open({ file, shell: true })
  const { fs } = session
  const deep = '/d'.repeat(200)
  const calls = [
    () => fs.existsSync('/x'),
    () => fs.writeFileSync('/f', 'x', { flush: true }),
    () => (fs.mkdirSync(deep, { recursive: true }), fs.renameSync('/d', '/e'), fs.rmSync('/e', { recursive: true })),
    () => session.status(),
    () => fs.watch('/').close(),
    () => session.childProcess.spawnSync('landlock-run', ['--probe']),
  ]
  for (const call of calls) {
    // At the very bottom first, and then with ever more room, until the call fits.
    const descend = () => {
      try {
        descend()
      } catch (error) {
        if (error.code === undefined && /stack/i.test(error.message)) call()
        else throw error
      }
    }
    descend()
    fs.appendFileSync('/kept', '.')
  }
  await session.close()
  assert.equal((await opened(t, { file })).fs.readFileSync('/kept').length, calls.length)
})

test('a closed session keeps no memory', async () => {
  const kept = []
  for (let i = 0; i < 140; i++) { // each takes 8 GiB of address space, of which V8 allows 1 TiB
    kept.push(await open())
    await kept[i].close()
  }
  assert.throws(() => kept[0].fs.statSync('/'), { code: 'ERR_SESSION_CLOSED' })
})

test('the working directory and the umask', async (t) => {
  const session = await opened(t, { shell: true })
  const { fs } = session
  fs.mkdirSync('/p/q', { recursive: true })
  session.chdir('/p')
  assert.equal(session.umask(0o077), 0o022)
  fs.writeFileSync('f', '')
  fs.renameSync('/p', '/moved')
  assert.deepEqual([session.cwd(), fs.realpathSync('q/../f'), fs.statSync('f').mode & 0o777], ['/moved', '/moved/f', 0o600])
  assert.deepEqual(fs.globSync('*'), ['f', 'q'])
  assert.equal((await promisify(session.childProcess.exec)('pwd', { cwd: 'q' })).stdout, '/moved/q\n')
  await session.importTar(await session.exportTar('q'), 'copy')
  assert.throws(() => session.chdir('f'), { code: 'ENOTDIR' })
  assert.throws(() => fs.statSync('missing'), { path: 'missing' })

  session.chdir('copy')
  fs.rmdirSync('/moved/copy')
  fs.mkdirSync('/moved/copy')
  for (const call of [session.cwd, () => fs.writeFileSync('f', ''), () => session.childProcess.spawn('pwd')]) assert.throws(call, { code: 'ENOENT' })
})

test("reading a large file does not grow the engine's memory, and data over the cap is refused", async (t) => {
  const session = await opened(t)
  session.fs.writeFileSync('/hole', '')
  session.fs.truncateSync('/hole', 100 << 20)
  const before = memoryOf(session)
  assert.equal(session.fs.readFileSync('/hole').length, 100 << 20)
  assert.throws(() => session.fs.writeFileSync('/huge', Buffer.alloc(2.5e9)), { code: 'ENOSPC' })
  assert.ok(memoryOf(session) - before < 50 << 20)
})

test('an import is durable when it resolves', async (t) => {
  const session = await opened(t, { file: `${tempDir(t)}/session` })
  session.fs.writeFileSync('/f', 'text')
  await session.importTar(await session.exportTar(), '/copy')
  assert.equal(session.status().pendingBytes, 0)
})

test('a session moves to mirrorctl and back', async (t) => {
  const dir = tempDir(t)
  const mirrorctl = (args, input) => execFileSync(mirrorctlPath(), args, { cwd: dir, input })
  const [source, target] = [await opened(t), await opened(t)]
  source.fs.writeFileSync('/run', '#!/bin/sh', { mode: 0o755 })
  source.fs.linkSync('/run', '/hard')
  source.fs.symlinkSync('run', '/soft')
  mirrorctl(['import', 'native.db', '-'], await source.exportTar())
  const archive = mirrorctl(['export', 'native.db', '-', '--gzip'])
  await assert.rejects(target.importTar(archive.subarray(0, -9), '/in'), /cut short/)
  assert.deepEqual(target.fs.readdirSync('/'), [])
  await target.importTar(new Blob([archive]), '/in')
  const facts = ({ mode, nlink, mtimeNs, size }) => ({ mode, nlink, mtimeNs, size })
  assert.deepEqual(facts(target.fs.statSync('/in/soft', { bigint: true })), facts(source.fs.statSync('/run', { bigint: true })))
})

test('snapshots', async (t) => {
  const { fs, snapshots } = await opened(t, { file: storeIn(t) })
  fs.writeFileSync('/a', 'one')
  fs.writeFileSync('/b', 'stays')
  assert.equal((await snapshots.create('first')).bytes, 8)
  await assert.rejects(snapshots.create('first'), { code: 'EEXIST' })
  fs.writeFileSync('/a', 'two')
  fs.renameSync('/b', '/c')
  assert.deepEqual(await snapshots.diff('first'), [{ kind: 'changed', path: '/a', contentChanged: true }, { kind: 'moved', path: '/c', from: '/b', contentChanged: false }])

  const restores = [{ path: ['/a'] }, { paths: [] }, { dryRun: 0 }].map((options) => snapshots.restore('first', options))
  for (const mistake of [...restores, snapshots.diff('first', '/a'), snapshots.create(null)]) await assert.rejects(mistake, TypeError)

  const past = await snapshots.open('first')
  assert.deepEqual([past.fs.readFileSync('/a', 'utf8'), fs.readFileSync('/a', 'utf8')], ['one', 'two'])
  assert.throws(() => past.fs.unlinkSync('/a'), { code: 'EROFS' })
  past.close()
  assert.throws(() => past.fs.statSync('/a'), /closed/)

  const { backup } = await snapshots.restore('first', { paths: ['/a'] })
  assert.deepEqual([fs.readFileSync('/a', 'utf8'), fs.readdirSync('/')], ['one', ['a', 'c']])
  await snapshots.delete('first')
  assert.deepEqual((await snapshots.list()).map(({ name }) => name), [backup])
  await assert.rejects(snapshots.open('first'), { code: 'ENOENT' })
  await assert.rejects((await opened(t)).snapshots.list(), { code: 'ENOTSUP' })
})

test('watchers lose nothing silently while the heap churns, and end with the session', async (t) => {
  const session = await opened(t, { file: storeIn(t) })
  const names = []
  const watcher = session.fs.watch('/not/yet', { recursive: true, throwIfNoEntry: false }, (_, name) => names.push(name))
  session.fs.mkdirSync('/not/yet/d', { recursive: true })
  const want = ['yet', 'd']
  for (let i = 0; i < 5000; i++) {
    want.push(`d/${i % 50}`)
    session.fs.writeFileSync(`/not/yet/${want.at(-1)}`, Buffer.alloc(20_000, i), { flush: i % 500 === 0 })
  }
  await until(() => names.length === want.length)
  assert.deepEqual(names, want)
  await Promise.all([once(watcher, 'close'), session.close()])
})

test('a watcher that falls far behind gets everything or is told so, and goes on', async (t) => {
  const { fs } = await opened(t)
  const names = []
  fs.watch('/', (_, name) => names.push(name))
  for (let i = 0; i < 200_000; i++) fs.chmodSync('/', 0o700 + (i % 2))
  await until(() => names.includes(null) || names.length === 200_000)
  fs.mkdirSync('/later')
  await until(() => names.includes('later'))
})

test('a loop of awaits does not starve timers', async (t) => {
  const { fs } = await opened(t)
  void sleep(5).then(() => fs.mkdirSync('/d'))
  let tries = 0
  while (!(await fs.promises.stat('/d').catch(() => false))) assert.ok(++tries < 1e6)
})
