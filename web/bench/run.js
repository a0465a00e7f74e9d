// npm run bench -- [--rounds 5] [--peers lightning-fs,ZenFS,memfs] [--run REGEXP]
// --run picks from "peers", "connect" and the scenarios of growth.js.
import fs from 'node:fs'
import { parseArgs } from 'node:util'
import { gzipSync } from 'node:zlib'
import { bundle, launchWorkers, skip } from '../test/support/browser.js'
import { sleep } from '../test/support/until.js'
import { scenarios } from './growth.js'
import * as report from './report.js'

if (skip) throw new Error(skip)
const option = (value) => ({ type: 'string', default: value })
const { values } = parseArgs({ options: { rounds: option('5'), peers: option('lightning-fs,ZenFS,memfs'), run: option('') } })
const picked = (name) => new RegExp(values.run).test(name)

const rows = {
  write: ['2,000 files of 4 KiB, durable', 'lightning-fs', 12],
  append: ['2,000 appends, durable at the end', 'lightning-fs', 100],
  reopen: ['reopen and read all', 'lightning-fs', 6],
  stat: ['100,000 stats', 'memfs', 1],
}

const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1]

async function compare(page) {
  const sides = ['vfsmirror', ...values.peers.split(',').filter(Boolean)]
  const times = Object.fromEntries(Object.keys(rows).map((step) => [step, {}]))
  for (let round = 0; round < Number(values.rounds); round++) {
    console.error(`round ${round + 1} of ${values.rounds}`)
    for (const side of round % 2 ? sides.toReversed() : sides) {
      if (side === 'ZenFS' && round > 0) continue // its one round is longer than all the others
      for (const steps of [['write', 'append', 'stat'], ...(side === 'memfs' ? [] : [['reopen']])]) {
        const worker = await page.worker()
        for (const step of steps) (times[step][side] ??= []).push(await worker.call(step, side, `${side}-${round}`))
        await sleep(700) // lightning-fs lets go of its lock after half a second
        await worker.terminate()
      }
    }
  }
  report.heading()
  for (const [step, [title, peer, factor]] of Object.entries(rows)) {
    const { vfsmirror, ...peers } = Object.fromEntries(Object.entries(times[step]).map(([side, list]) => [side, median(list)]))
    report.against(`browser/${title}`, vfsmirror, peers, peer, factor)
  }
  for (const [name, budget] of [['core.wasm', 1.4], ['full.wasm']]) {
    report.size(`browser/${name}, gzipped`, gzipSync(fs.readFileSync(`${import.meta.dirname}/../dist/${name}`), { level: 9 }).length / 1e6, budget)
  }
}

/** What a page gets, where each change is durable when it resolves. */
async function compareConnected(page) {
  const titles = { write: '2,000 files of 4 KiB, one after another', writeTogether: '2,000 files of 4 KiB, all at once' }
  report.heading()
  for (const [step, title] of Object.entries(titles)) {
    const times = { connect: [], 'lightning-fs': [] }
    for (let round = 0; round < Number(values.rounds); round++) {
      for (const side of round % 2 ? Object.keys(times).reverse() : Object.keys(times)) {
        const worker = await page.worker()
        times[side].push(await worker.call(step, side, `connected-${side}-${round}`))
        await worker.terminate()
      }
    }
    report.against(`connect/${title}`, median(times.connect), { 'lightning-fs': median(times['lightning-fs']) }, 'lightning-fs', 2)
  }
}

/** One round of each size, after one that lets the browser compile. */
async function grow(page, name) {
  const { size, unit } = scenarios[name]
  const worker = await page.worker()
  await worker.call('grow', name, size)
  const [usual, tenfold] = [await worker.call('grow', name, size), await worker.call('grow', name, 10 * size)]
  await worker.terminate()
  for (const row of Object.keys(usual)) report.growth(`growth/${(10 * size).toLocaleString('en')} ${unit}: ${row}`, tenfold[row], usual[row])
}

const files = await bundle({ entryPoints: { 'vfsmirror-worker': 'vfsmirror/worker' }, absWorkingDir: import.meta.dirname, outdir: '/' })
const browser = await launchWorkers(`${import.meta.dirname}/worker.js`, { patience: 600_000, files })
try {
  const page = await browser.tab()
  if (picked('peers')) await compare(page)
  if (picked('connect')) await compareConnected(page)
  const names = Object.keys(scenarios).filter(picked)
  if (names.length > 0) report.heading()
  for (const name of names) await grow(page, name)
} finally {
  await browser.close()
}
