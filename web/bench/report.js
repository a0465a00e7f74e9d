// The table of the Go benchmarks, in the same columns.

const digits = (value) => (value >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3))))
const duration = (ms) => (ms >= 1000 ? `${digits(ms / 1000)} s` : `${digits(ms)} ms`)
const times = (ratio) => `${digits(Number(ratio.toFixed(2)))}x`
const judged = (ratio, target) => [ratio < target ? `**${times(ratio)}**` : times(ratio), times(target)]
const print = (...cells) => console.log(`| ${cells.join(' | ')} |`)

export function heading() {
  console.log('\n| Workload | vfsmirror | Against | Ratio | Target | Others |\n|---|---|---|---|---|---|')
}

/** `peers` has milliseconds by name. The time of `peer` over ours should be at least `target`. */
export function against(title, ours, peers, peer, target) {
  const compared = peer in peers ? [`${peer} ${duration(peers[peer])}`, ...judged(peers[peer] / ours, target)] : ['', '', '']
  const others = Object.entries(peers).filter(([name]) => name !== peer)
  print(title, duration(ours), ...compared, others.map(([name, ms]) => `${name} ${duration(ms)} (${times(ms / ours)})`).join('; '))
}

/** Ten times the work may take twice as long for each part of it, which leaves room for sorting, caches and the collector. */
export function growth(title, ours, tenth) {
  const peer = 'ten times a tenth'
  against(title, ours, { [peer]: 10 * Math.max(tenth, 1) }, peer, 0.5) // the browser's clock is coarse
}

export function size(title, megabytes, budget) {
  const compared = budget ? [`budget ${budget} MB`, ...judged(budget / megabytes, 1)] : ['', '', '']
  print(title, `${megabytes.toFixed(2)} MB`, ...compared, '')
}
