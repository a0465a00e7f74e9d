import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import { test } from 'node:test'
import { open, remove, salvage, verify } from 'vfsmirror'
import { tempDir } from './support/temp.js'

async function prepared(t, options) {
  const dir = tempDir(t)
  const [source, copy] = [{ file: `${dir}/source` }, { file: `${dir}/copy` }]
  const session = await open({ ...source, ...options })
  t.after(() => session.close())
  const stored = () => Object.fromEntries(fs.readdirSync(dir).map((name) => [name, fs.readFileSync(`${dir}/${name}`)]))
  return { dir, source, copy, session, stored }
}

async function inspect(place, look) {
  const session = await open({ ...place, mustExist: true })
  try {
    return await look(session)
  } finally {
    await session.close()
  }
}

const read = (place, path) => inspect(place, (session) => session.fs.readFileSync(path, 'utf8'))

test('a fork has the roots with what is not flushed, and is independent and compact', async (t) => {
  const { source, copy, session } = await prepared(t, { roots: ['/w'] })
  session.fs.writeFileSync('/w/old', Buffer.alloc(4 << 20, 'old'))
  await session.snapshots.create('before')
  session.fs.unlinkSync('/w/old')
  session.fs.writeFileSync('/w/f', 'one', { mode: 0o600 })
  session.fs.linkSync('/w/f', '/w/hard')
  session.fs.symlinkSync('f', '/w/soft')
  session.fs.writeFileSync('/volatile', '')
  const want = await session.exportTar('/w')
  await session.fork(copy)
  session.fs.writeFileSync('/w/f', 'two')

  assert.ok(fs.statSync(copy.file).size < 100_000)
  assert.deepEqual((await verify(copy)).damage, [])
  await inspect(copy, async (fork) => {
    assert.deepEqual([fork.created, fork.recovery, fork.roots, await fork.snapshots.list()], [false, '', ['/w'], []])
    assert.deepEqual(await fork.exportTar('/w'), want)
    assert.equal(fork.fs.existsSync('/volatile'), false)
    fork.fs.writeFileSync('/w/f', 'three')
  })
  await session.close()
  assert.deepEqual([await read(source, '/w/hard'), await read(copy, '/w/hard')], ['two', 'three'])
})

test('a read-only session forks a large snapshot and its tree at once', async (t) => {
  const { dir, source, copy, session } = await prepared(t)
  const large = Buffer.alloc(20 << 20, 'more than one step')
  session.fs.writeFileSync('/f', large)
  await session.snapshots.create('before')
  session.fs.writeFileSync('/f', 'now')
  await session.close()
  const now = { file: `${dir}/now` }
  await inspect({ ...source, readOnly: true }, (reader) => Promise.all([reader.fork(copy, { at: 'before' }), reader.fork(now)]))
  assert.ok(await inspect(copy, (fork) => fork.fs.readFileSync('/f').equals(large)))
  assert.equal(await read(now, '/f'), 'now')
})

test('a fork that is refused changes nothing', async (t) => {
  const { dir, source, copy, session, stored } = await prepared(t)
  await session.fork(copy)
  fs.writeFileSync(`${dir}/text`, 'no store')
  const [before, free] = [stored(), { file: `${dir}/free` }]
  for (const [code, ...args] of [
    ['EEXIST', copy],
    ['EEXIST', { file: `${dir}/text` }],
    ['EEXIST', { ...source, lockWait: 0 }],
    ['ENOENT', { file: `${dir}/missing/copy` }],
    ['ENOENT', free, { at: 'missing' }],
    ['ERR_INVALID_ARG_VALUE', free, { at: '' }],
    ['ERR_INVALID_ARG_VALUE', free, { at: null }],
    ['ERR_INVALID_ARG_VALUE', free, { snapshot: 'before' }],
    ['ERR_INVALID_ARG_VALUE', { ...free, at: 'before' }],
    ['ERR_INVALID_ARG_VALUE', {}],
    ['ERR_INVALID_ARG_TYPE', free, 'before'],
    ['ERR_INVALID_ARG_TYPE', free.file],
  ]) {
    await assert.rejects(session.fork(...args), { code }, JSON.stringify(args))
    assert.deepEqual(stored(), before)
  }
  const inMemory = await open()
  await assert.rejects(inMemory.fork(free).finally(inMemory.close), { code: 'ENOTSUP' })
  await session.close()
  await assert.rejects(session.fork(free), { code: 'ERR_SESSION_CLOSED' })
  assert.deepEqual(Object.keys(stored()), Object.keys(before))
})

test('at each write, a failure leaves nothing and a kill leaves nothing that opens', async (t) => {
  const { copy, session, stored } = await prepared(t)
  session.fs.writeFileSync('/f', 'text', { flush: true })
  const [before, { writeSync }, killed] = [stored(), fs, { file: `${tempDir(t)}/killed` }]
  for (let step = 0; ; step++) {
    let [left, atKill] = [step]
    const failing = t.mock.method(fs, 'writeSync', (...args) => {
      if (left-- > 0) return writeSync(...args)
      atKill ??= stored()
      throw Object.assign(new Error('full'), { code: 'ENOSPC' })
    })
    const error = await session.fork(copy).catch((error) => error)
    failing.mock.restore()
    if (!atKill) {
      assert.deepEqual([error, step > 5, await read(copy, '/f')], [undefined, true, 'text'])
      break
    }
    assert.equal(error?.code, 'ENOSPC')
    assert.deepEqual(stored(), before, `at write ${step}`)

    for (const suffix of ['', '.vfsmirror-spare']) fs.writeFileSync(killed.file + suffix, atKill[`copy${suffix}`] ?? '')
    await assert.rejects(open({ ...killed, mustExist: step === 0 }), { code: step === 0 ? 'ENOENT' : 'ERR_STORE_UNFINISHED' })
    await session.fork(killed)
    assert.equal(await read(killed, '/f'), 'text')
  }
})

test('what a killed fork or salvage leaves is an error, and can be removed', async (t) => {
  const { source, copy, session, stored } = await prepared(t)
  session.fs.writeFileSync('/f', randomBytes(1 << 20))
  await session.close()
  const before = Object.keys(stored())
  for (const call of ['(await open(source)).fork(copy)', 'salvage(source, copy)']) {
    const { stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', `
      import fs from 'node:fs'
      import { open, salvage } from '${import.meta.resolve('vfsmirror')}'
      const [[source, copy], { writeSync }] = [${JSON.stringify([source, copy])}, fs]
      fs.writeSync = (...args) => (args[1].length > 300_000 ? process.kill(process.pid, 'SIGKILL') : writeSync(...args))
      await ${call}`], { encoding: 'utf8' })
    assert.equal(stderr, '')
    for (const use of [open, verify, (from) => salvage(from, { file: `${copy.file}2` })]) await assert.rejects(use(copy), { code: 'ERR_STORE_UNFINISHED' })
    await remove(copy)
    assert.deepEqual(Object.keys(stored()), before)
  }
})

test('snapshots are pruned by number or by age', async (t) => {
  const session = await open({ file: `${tempDir(t)}/session` })
  const pruned = async (options) => (await session.snapshots.prune(options)).map(({ name }) => name)
  for (const name of ['a', 'b', 'c']) await session.snapshots.create(name)
  await assert.rejects(pruned({}), { code: 'EINVAL' })
  assert.deepEqual(await pruned({ keepLast: 1, keepWithinMs: 3_600_000 }), [])
  assert.deepEqual(await pruned({ keepLast: 1, dryRun: true }), ['a', 'b'])
  assert.deepEqual([await pruned({ keepLast: 2 }), (await session.snapshots.list()).length], [['a'], 2])
  await session.close()
})
