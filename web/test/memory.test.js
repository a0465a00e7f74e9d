import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { test } from 'node:test'
import { crc32, gzipSync } from 'node:zlib'
import { memoryOf, opened, storeIn } from './support/sessions.js'

const size = 300e6

/** No two of their blocks are alike, so the store can share none. */
function* pieces() {
  for (let i = 0; i < 300; i++) {
    const piece = Buffer.alloc(size / 300, `${i},`)
    for (let at = 0; at < piece.length; at += 4096) piece.writeUInt32LE(at, at)
    yield piece
  }
}

async function sumOf(source) {
  let sum = 0
  for await (const piece of source) sum = crc32(piece, sum)
  return sum
}

function assertBounded(...sessions) {
  for (const session of sessions) assert.ok(memoryOf(session) <= 128 << 20, `${memoryOf(session) >> 20} MiB of wasm memory`)
}

test('a large file streams in, through an archive to another session, and out, in bounded memory', async (t) => {
  const [first, second] = [await opened(t, { file: storeIn(t) }), await opened(t, { file: storeIn(t) })]
  await pipeline(Readable.from(pieces()), first.fs.createWriteStream('/large'))
  const progress = { read: [], written: [] }
  const archive = first.exportTarStream('/', { onProgress: ({ bytes }) => progress.read.push(bytes) })
  first.fs.unlinkSync('/large') // the archive is of the moment before
  await second.importTar(archive, '/copy', { onProgress: ({ bytes }) => progress.written.push(bytes) })
  assert.equal(await sumOf(second.fs.createReadStream('/copy/large')), await sumOf(pieces()))
  assertBounded(first, second)
  for (const totals of Object.values(progress)) assert.deepEqual([new Set(totals).size > 10, totals.at(-1)], [true, size])
})

test('so does one that is written with no pause, or in one call, and the compaction that moves it', async (t) => {
  const session = await opened(t, { file: storeIn(t), shell: true })
  const { fs } = session
  for (const piece of pieces()) fs.appendFileSync('/appended', piece)
  const whole = fs.readFileSync('/appended')
  assert.equal(crc32(whole), await sumOf(pieces()))
  const shorter = whole.subarray(1, 0.9 * size) // which shares no block
  fs.writeFileSync('/whole', shorter)
  fs.unlinkSync('/appended')
  await session.flush()
  assert.ok(session.status().storeBytes < size, `${session.status().storeBytes} bytes are stored`)
  assert.equal(await sumOf(fs.createReadStream('/whole')), crc32(shorter))
  assertBounded(session)
})

test('so does an archive that expands a thousand times', async (t) => {
  const session = await opened(t, { file: storeIn(t) })
  const source = await opened(t)
  source.fs.writeFileSync('/0', Buffer.alloc(15e6, 'x'))
  const entry = (await source.exportTar()).subarray(0, -1024) // without the end of the archive
  await session.importTar(Buffer.concat([...Array(12).fill(gzipSync(entry)), gzipSync(Buffer.alloc(1024))]))
  assertBounded(session)
})

test('a write that the engine takes in pieces is whole', async (t) => {
  const { fs } = await opened(t, { file: storeIn(t) })
  const data = randomBytes(13e6)
  fs.writeFileSync('/by-path', data)
  fs.writeSync(fs.openSync('/by-descriptor', 'w'), data)
  assert.deepEqual(['/by-path', '/by-descriptor'].map((path) => crc32(fs.readFileSync(path))), [crc32(data), crc32(data)])
})

test('an archive that fails, stalls or is given up changes nothing and holds nothing', async (t) => {
  const session = await opened(t, { file: storeIn(t) })
  const { fs } = session
  fs.writeFileSync('/f', Buffer.alloc(12 << 20, 'x'))
  const archive = await session.exportTar()
  async function* mostOfIt(then) {
    yield archive.subarray(0, 10 << 20)
    await then()
  }
  const failure = new Error('the network is gone')
  await assert.rejects(session.importTar(mostOfIt(() => Promise.reject(failure)), '/in'), (error) => error === failure)
  const controller = new AbortController()
  const stall = () => new Promise(() => controller.abort())
  await assert.rejects(session.importTar(mostOfIt(stall), '/in', { signal: controller.signal }), { name: 'AbortError' })
  await assert.rejects(session.exportTar('/missing'), { code: 'ENOENT' })
  assert.deepEqual(fs.readdirSync('/'), ['f'])

  const reader = session.exportTarStream().getReader()
  await reader.read()
  await reader.cancel()
  fs.unlinkSync('/f')
  await session.flush()
  fs.writeFileSync('/g', '', { flush: true })
  assert.ok(session.status().storeBytes < 6 << 20, `${session.status().storeBytes} bytes are stored`)
})

test('an export holds back what git would run, and says so', async (t) => {
  const [source, target] = [await opened(t), await opened(t)]
  for (const dir of ['hooks', 'objects', 'refs']) source.fs.mkdirSync(`/.git/${dir}`, { recursive: true })
  for (const file of ['HEAD', 'hooks/pre-commit']) source.fs.writeFileSync(`/.git/${file}`, 'ref: refs/heads/main\n', { mode: 0o755 })
  const skipped = []
  await target.importTar(await source.exportTar('/', { onSkipped: (path) => skipped.push(path) }), '/safe')
  await target.importTar(await source.exportTar('/', { includeGit: true }), '/exact')
  assert.deepEqual([skipped.length, target.fs.globSync('*/.git/hooks/pre-commit')], [1, ['exact/.git/hooks/pre-commit']])

  source.fs.chmodSync('/.git/HEAD', 0o666)
  await target.importTar(await source.exportTar('/'), '/safe')
  await target.importTar(await source.exportTar('/', { exactModes: true }), '/exact')
  assert.deepEqual(['safe', 'exact'].map((dir) => target.fs.statSync(`/${dir}/.git/HEAD`).mode & 0o777), [0o644, 0o666])
})
