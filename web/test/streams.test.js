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

compare('the classes, and options that are rarely given', async ({ fs, at, note }) => {
  class Counted extends fs.ReadStream {}
  await trace(new Counted(at('f')), note)
  await trace(new fs.WriteStream(at('f'), { defaultEncoding: 'hex' }).end('41'), note)
  const reader = fs.createReadStream(at('f'), { highWaterMark: undefined })
  await trace(reader, note)
  note(reader instanceof fs.ReadStream, reader instanceof fs.WriteStream, reader.readableHighWaterMark)

  const fd = fs.openSync(at('d'))
  await once(fs.createReadStream(null, { fd, autoClose: false }).resume(), 'error')
  note(fs.closeSync(fd))
})

compare('the fs option, with short writes', async ({ fs, at, note }) => {
  const calls = []
  const write = (fd, data, offset, _length, position, done) => (calls.push(String(data)), fs.write(fd, data, offset, 1, position, done))
  await trace(fs.createWriteStream(at('f'), { fs: { open: fs.open, close: fs.close, write } }).end('abc'), note)
  note(calls, fs.readFileSync(at('f')))
})

compare('readLines', async ({ fs, at, note, attempt }) => {
  async function linesOf(name, options) {
    const lines = []
    for await (const line of (await fs.promises.open(at(name))).readLines(options)) lines.push(line)
    return lines
  }
  for (const text of ['', '\n', 'a\nb', '\ufeffé\r\n\r\nb\rc\n\n']) {
    fs.writeFileSync(at('f'), text)
    for (const highWaterMark of [1, 2, undefined]) note(await linesOf('f', { highWaterMark }))
  }
  fs.writeFileSync(at('f'), 'line\n'.repeat(100_000))
  note((await linesOf('f')).length, await linesOf('f', { start: 2, end: 7 }))
  await attempt(() => linesOf('d'))
  await once((await fs.promises.open(at('d/g'))).readLines().on('line', note), 'close')
})

compare('readableWebStream and openAsBlob', async ({ fs, at, note, attempt }) => {
  fs.writeFileSync(at('large'), large)
  const handle = await fs.promises.open(at('large'))
  await handle.read(Buffer.alloc(2))
  note(Buffer.from(await new Response(handle.readableWebStream({ type: 'bytes' })).arrayBuffer()).equals(large.subarray(2)), handle.fd > 0)
  await attempt(() => handle.readableWebStream())
  await handle.close()
  const blob = await fs.openAsBlob(at('link'), { type: 'text/plain' })
  note(blob.size, blob.type, await blob.slice(2, 5).text())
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
