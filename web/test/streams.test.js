import { once } from 'node:events'
import { pipeline } from 'node:stream/promises'
import { compare } from './support/compare.js'
import { sleep, until } from './support/until.js'

/** Notes a stream's events until the last one. */
function trace(stream, note, last = 'close') {
  for (const event of ['open', 'ready', 'end', 'finish', 'drain', 'close']) stream.on(event, () => note(event))
  stream.on('error', (error) => note('error', error))
  if (stream.read) stream.on('data', (chunk) => note('data', chunk.length > 20 ? chunk.length : chunk))
  return new Promise((resolve) => stream.on(last, resolve)).then(() => note(stream.bytesRead, stream.bytesWritten, stream.pending, stream.path))
}

const large = Buffer.alloc(200_000, 'é')

compare('reading: order, chunks, ranges and encodings', async ({ fs, at, note, attempt }) => {
  fs.writeFileSync(at('large'), large)
  const cases = [
    ['f'], ['large'], ['missing'], ['d'], ['f', { start: 2, end: 5 }], ['f', { end: 0 }], ['f', { start: 8, end: 99 }], ['f', { start: 50 }],
    ['f', { highWaterMark: 4 }], ['f', 'hex'], ['large', { encoding: 'utf8', highWaterMark: 3, end: 7 }],
  ]
  for (const [name, options] of cases) await trace(fs.createReadStream(at(name), options), note)
  for (const options of [{ start: 5, end: 2 }, { start: -1 }, { start: '1' }]) await attempt(() => fs.createReadStream(at('f'), options))
})

compare('writing: order, flags, positions and encodings', async ({ fs, at, note }) => {
  const cases = [['f', { flags: 'a' }], ['f', { flags: 'r+', start: 3 }], ['f'], ['f', { flags: 'wx' }], ['new', { encoding: 'hex', mode: 0o600, flush: true }]]
  for (const [name, options] of cases) {
    const stream = fs.createWriteStream(at(name), options)
    stream.write('ab')
    stream.write(Buffer.from('c'))
    await trace(stream.end('de'), note)
    note(fs.readFileSync(at(name)), fs.statSync(at(name)))
  }
})

compare('descriptors and autoClose', async ({ fs, at, note, attempt }) => {
  const fd = fs.openSync(at('f'), 'r+')
  fs.readSync(fd, Buffer.alloc(4))
  await trace(fs.createReadStream(null, { fd, autoClose: false }), note, 'end')
  await trace(fs.createWriteStream(null, { fd, autoClose: false }).end('!'), note, 'finish')
  await trace(fs.createReadStream(null, { fd, start: 9 }), note)
  await attempt(() => fs.fstatSync(fd))
  const handle = await fs.promises.open(at('f'))
  await trace(handle.createReadStream({ start: 1, end: 2 }), note)
  note(handle.fd)
})

compare('backpressure', async ({ fs, at, note }) => {
  const writer = fs.createWriteStream(at('out'), { highWaterMark: 65536 })
  const written = trace(writer, note)
  note([40_000, 40_000].map((size) => writer.write(Buffer.alloc(size))))
  writer.once('drain', () => writer.end(large))
  await written

  const reader = fs.createReadStream(at('out'))
  reader.read(0)
  await until(() => reader.bytesRead > 0)
  await sleep(30)
  note(reader.bytesRead, reader.readableHighWaterMark)
  await pipeline(reader, fs.createWriteStream(at('copy')))
  note(fs.readFileSync(at('copy')).equals(fs.readFileSync(at('out'))))
})

compare('aborts', async ({ fs, at, note }) => {
  fs.writeFileSync(at('large'), large)
  note(await once(fs.createReadStream(at('large'), { signal: AbortSignal.abort() }), 'error'))
  const controller = new AbortController()
  const reader = fs.createReadStream(at('large'), { signal: controller.signal })
  const writer = fs.createWriteStream(at('out'), { signal: controller.signal })
  const errors = [reader, writer].map((stream) => new Promise((resolve) => stream.on('error', resolve)))
  reader.once('data', () => controller.abort())
  note(await Promise.all(errors), reader.destroyed, writer.destroyed)
})
