// Stories whose outcome depends on the order of ticks, promises, immediates and streams. They run
// under Node with its own modules, and in a Worker with ours.
import { once } from 'node:events'
import fs from 'node:fs'
import { Writable } from 'node:stream'
import timers from 'node:timers'

/** Ways to let time pass after a stream has opened. */
const waits = {
  none: (then) => then(),
  promise: (then) => Promise.resolve().then(then),
  promises: (then) => Promise.resolve().then().then().then(then),
  tick: (then) => process.nextTick(then),
  ticks: (then) => process.nextTick(() => process.nextTick(then)),
  immediate: (then) => setImmediate(then),
  timer: (then) => setTimeout(then),
}

async function writesAroundOpen(file, event, wait) {
  const stream = fs.createWriteStream(file)
  stream.write('1')
  stream.once(event, () => wait(() => stream.end('2')))
  await once(stream, 'close')
  return fs.readFileSync(file, 'utf8')
}

async function writesAroundConstruct() {
  let written = ''
  const stream = new Writable({
    construct: (done) => setImmediate(() => (done(), stream.emit('open'))),
    write: (chunk, _, done) => ((written += chunk), done()),
  })
  stream.write('1')
  await once(stream, 'open')
  await once(stream.end('2'), 'close')
  return written
}

function queues(start) {
  const seen = []
  const note = (name) => () => seen.push(name)
  return new Promise((resolve) => start(() => {
    setImmediate(note('immediate 1'))
    timers.setImmediate(note('immediate 2'))
    clearImmediate(timers.setImmediate(note('cleared')))
    clearTimeout(timers.setTimeout(note('cleared')).unref())
    Promise.resolve().then(note('promise'))
    process.nextTick(() => process.nextTick(note('tick 2')))
    process.nextTick(note('tick 1'))
    setImmediate(() => setTimeout(resolve, 5, seen))
  }))
}

export async function orders(dir) {
  const outcomes = {}
  for (const event of ['open', 'ready']) {
    for (const [name, wait] of Object.entries(waits)) outcomes[`${event}, ${name}`] = await writesAroundOpen(`${dir}/f`, event, wait)
  }
  outcomes.construct = await writesAroundConstruct()
  outcomes.inImmediate = await queues(setImmediate)
  outcomes.inCallback = await queues((run) => fs.stat(dir, run))
  return outcomes
}
