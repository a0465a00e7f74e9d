// npm run bench -- [--rounds 5] [--peers lightning-fs,ZenFS,memfs] [--run REGEXP]
// --run picks from "peers" and the scenarios of growth.js.
import fs from 'node:fs'
import { parseArgs } from 'node:util'
import { gzipSync } from 'node:zlib'
import { launchWorkers, skip } from '../test/support/browser.js'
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

/** One round of each size, after one that lets the browser compile. */
async function grow(page, name) {
  const { size, unit } = scenarios[name]
  const worker = await page.worker()
  await worker.call('grow', name, size)
  const [usual, tenfold] = [await worker.call('grow', name, size), await worker.call('grow', name, 10 * size)]
  await worker.terminate()
  for (const row of Object.keys(usual)) report.growth(`growth/${(10 * size).toLocaleString('en')} ${unit}: ${row}`, tenfold[row], usual[row])
}

const browser = await launchWorkers(`${import.meta.dirname}/worker.js`, { patience: 600_000 })
try {
  const page = await browser.tab()
  if (picked('peers')) await compare(page)
  const names = Object.keys(scenarios).filter(picked)
  if (names.length > 0) report.heading()
  for (const name of names) await grow(page, name)
} finally {
  await browser.close()
}
