// npm run bench -- [--rounds 5] [--peers lightning-fs,zenfs,memfs]
import fs from 'node:fs'
import { parseArgs } from 'node:util'
import { gzipSync } from 'node:zlib'
import { launchWorkers, skip } from '../test/support/browser.js'
import { sleep } from '../test/support/until.js'

if (skip) throw new Error(skip)
const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '5' }, peers: { type: 'string', default: 'lightning-fs,zenfs,memfs' } },
})
const sides = ['vfsmirror', ...values.peers.split(',').filter(Boolean)]
const rows = {
  write: { title: '2,000 files of 4 KiB, durable', peer: 'lightning-fs', target: 12 },
  append: { title: '2,000 appends, durable at the end', peer: 'lightning-fs', target: 100 },
  reopen: { title: 'Reopen and read all', peer: 'lightning-fs', target: 6 },
  stat: { title: '100,000 stats', peer: 'memfs', target: 1 },
}

const times = {}
const browser = await launchWorkers(`${import.meta.dirname}/worker.js`, { patience: 600_000 })
try {
  const page = await browser.tab()
  for (let round = 0; round < Number(values.rounds); round++) {
    console.error(`round ${round + 1} of ${values.rounds}`)
    for (const side of round % 2 ? sides.toReversed() : sides) {
      for (const steps of [['write', 'append', 'stat'], side === 'memfs' ? [] : ['reopen']]) {
        const worker = await page.worker()
        for (const step of steps) (times[`${step} ${side}`] ??= []).push(await worker.call(step, side, `${side}-${round}`))
        await sleep(700) // lightning-fs lets go of its lock after half a second
        await worker.terminate()
      }
    }
  }
} finally {
  await browser.close()
}

const median = (list) => list?.toSorted((a, b) => a - b)[list.length >> 1]
const print = (...cells) => console.log(`| ${cells.join(' | ')} |`)
print('Median ms', ...sides, 'Ratio', 'Target')
print(...Array(sides.length + 3).fill('---'))
for (const [step, { title, peer, target }] of Object.entries(rows)) {
  const ms = (side) => median(times[`${step} ${side}`])
  const ratio = ms(peer) / ms('vfsmirror')
  print(title, ...sides.map((side) => ms(side)?.toFixed(1) ?? ''), ratio ? `${ratio.toFixed(1)}x ${peer}` : '', `${target}x${ratio < target ? ', missed' : ''}`)
}
for (const name of ['core', 'full']) {
  const size = gzipSync(fs.readFileSync(`${import.meta.dirname}/../dist/${name}.wasm`), { level: 9 }).length / 1e6
  console.log(`\n${name}.wasm: ${size.toFixed(2)} MB gzipped${name === 'core' ? `; target 1.3${size > 1.3 ? ', missed' : ''}` : ''}`)
}
