import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { opened, storeIn } from './support/sessions.js'
import { sleep, until } from './support/until.js'

const text = (bytes) => Buffer.from(bytes).toString()

/** What a record says, in a line. */
function line({ kind, path, mode, entryChanged, appendOffset, from, target, bytes }) {
  const parts = [kind + (entryChanged ? '+' : ''), path, mode.toString(8), bytes && `"${text(bytes)}"`, target]
  return [...parts, from && `from ${from}`, appendOffset !== undefined && `after ${appendOffset}`].filter(Boolean).join(' ')
}

function logger() {
  const lines = []
  return { lines, record: (mutation) => void lines.push(line(mutation)), flush: () => void lines.push('flush') }
}

test('a sink and every subscriber get the same whole records, and nothing of seeding or failures', async (t) => {
  const [sink, subscriber] = [logger(), logger()]
  const session = await opened(t, { sink, seed: [{ kind: 'write', path: '/seeded/f', bytes: 'old', mode: 0o600, mtimeMs: 1234.5 }] })
  const { fs } = session
  const complaints = t.mock.method(console, 'error', () => {})
  session.subscribe(() => assert.fail('a subscriber that throws'))
  session.subscribe(() => new Promise(() => {}))
  session.subscribe(subscriber.record)
  const { mode, mtimeMs } = fs.statSync('/seeded/f')
  assert.deepEqual([mode, mtimeMs], [0o100600, 1234.5])

  fs.mkdirSync('/d')
  fs.writeFileSync('/d/f', 'one')
  fs.appendFileSync('/d/f', 'two')
  assert.throws(() => fs.mkdirSync('/d'))
  fs.chmodSync('/d/f', 0o700)
  fs.symlinkSync('f', '/d/l')
  fs.renameSync('/d', '/e')
  fs.rmSync('/e', { recursive: true })
  await session.flush()
  const want = [
    'mkdir+ /d 755', 'write+ /d/f 644 "one"', 'write /d/f 644 "onetwo" after 3', 'chmod /d/f 700', 'symlink+ /d/l 777 f',
    'remove+ /d 755', 'mkdir+ /e 755 from /d', 'write+ /e/f 700 "onetwo" from /d/f', 'symlink+ /e/l 777 f from /d/l', 'remove+ /e 755',
  ]
  assert.deepEqual(sink.lines, [...want, 'flush'])
  await until(() => subscriber.lines.length === want.length && complaints.mock.callCount() === want.length)
  assert.deepEqual(subscriber.lines, want)
})

test('a slow subscriber reads the bytes of its commit, though the store has moved on', async (t) => {
  const session = await opened(t, { file: storeIn(t), cacheBytes: 0 })
  const seen = []
  let last
  session.subscribe(async (mutation) => {
    await sleep(2)
    seen.push(text(mutation.slice(299_999)))
    last = mutation
  })
  for (let i = 0; i < 10; i++) session.fs.writeFileSync('/f', Buffer.alloc(300_000, `${i}`), { flush: true })
  await until(() => seen.length === 10)
  assert.equal(seen.join(''), '0123456789')
  assert.throws(() => last.bytes, { code: 'ERR_INVALID_STATE' })
})

test('a subscription can be narrowed, start with what exists, overflow and close', async (t) => {
  const session = await opened(t)
  const { fs } = session
  fs.mkdirSync('/in')
  const seen = []
  const subscription = session.subscribe(({ kind, path }) => seen.push(path ?? kind), { path: '/in', existing: true })
  fs.mkdirSync('/out')
  fs.mkdirSync('/in/new')
  await until(() => seen.length === 2)
  for (let i = 0; i < 70_000; i++) fs.chmodSync('/in', 0o700 + (i % 2))
  await until(() => seen.includes('overflow'))
  fs.mkdirSync('/in/unseen')
  subscription.close()
  subscription.close()
  await sleep(20)
  assert.deepEqual([...new Set(seen)], ['/in', '/in/new', 'overflow']) // one may have been on its way
})

test('every flush that can wait waits for the sink, and the others are refused', async (t) => {
  let flushed = 0
  const session = await opened(t, { shell: true, sink: { record: () => sleep(1), flush: () => sleep(5).then(() => flushed++) } })
  const { fs } = session
  const handle = await fs.promises.open('/f', 'w')
  const ways = [
    () => handle.sync(), () => handle.datasync(), () => promisify(fs.fsync)(handle.fd), () => fs.promises.writeFile('/f', 'x', { flush: true }),
    () => once(fs.createWriteStream('/f', { flush: true }).end('x'), 'close'), () => promisify(session.childProcess.exec)('sync'),
  ]
  for (const [i, flush] of ways.entries()) {
    await flush()
    assert.equal(flushed, i + 1, String(flush))
  }
  for (const call of [() => fs.fsyncSync(handle.fd), () => fs.openSync('/f', 'as')]) assert.throws(call, { code: 'ENOTSUP' })
  await session.close()
  assert.equal(flushed, ways.length + 1)
})

test('a record that the sink fails to take fails the flush, and is offered again', async (t) => {
  const paths = []
  let failure = new Error('offline')
  const session = await opened(t, { sink: { record: ({ path }) => (failure && path === '/b' ? Promise.reject(failure) : paths.push(path)), flush() {} } })
  for (const path of ['/a', '/b', '/c']) session.fs.mkdirSync(path)
  await assert.rejects(session.flush(), (error) => error === failure)
  assert.equal(session.status().lastError, failure)
  failure = undefined
  await session.flush()
  assert.deepEqual([paths, session.status().pendingBytes], [['/a', '/b', '/c'], 0])
})

test('images are mounted at a path, and seed a store once', async (t) => {
  const source = await opened(t)
  source.fs.writeFileSync('/f', 'image')
  const archive = await source.exportTar()
  const options = { file: storeIn(t), roots: ['/work'], images: [{ archive, at: '/app/lib' }, { archive: new Blob([archive]), at: '/work' }] }
  const first = await opened(t, options)
  assert.deepEqual(first.fs.globSync('**/f').sort(), ['app/lib/f', 'work/f'])
  first.fs.unlinkSync('/work/f')
  await first.close()
  assert.deepEqual((await opened(t, options)).fs.globSync('**/f'), ['app/lib/f'])

  const sink = logger()
  const mistakes = [{ images: [{ archive }] }, { seed: [{ kind: 'write', path: '/f' }] }, { seed: [{ kind: 'mkdir', path: 'd' }] }, { sink: undefined }, { sink, name: 'x' }, { mustExist: true }]
  for (const mistake of mistakes) await assert.rejects(opened(t, mistake), TypeError)
})
