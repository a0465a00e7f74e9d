// The table of the Go benchmarks, in the same five columns.

const digits = (value) => (value >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3))))
const duration = (ms) => (ms >= 1000 ? `${digits(ms / 1000)} s` : `${digits(ms)} ms`)
const verdict = (ratio, met) => `${ratio.toFixed(2)}x, ${met ? 'met' : '**missed**'}`
const print = (...cells) => console.log(`| ${cells.join(' | ')} |`)

export function heading() {
  console.log('\n| Workload | vfsmirror | Others (their figure over ours) | Target | Result |\n|---|---|---|---|---|')
}

const others = (ours, times) => Object.entries(times).map(([name, ms]) => `${name} ${duration(ms)} (${(ms / ours).toFixed(2)}x)`).join('; ')

/** `peers` has milliseconds by name. Ours must be `factor` times better than `peer`. */
export function against(title, ours, peers, peer, factor) {
  const ratio = peers[peer] / ours
  print(title, duration(ours), others(ours, peers), `${factor}x better than ${peer}`, ratio ? verdict(ratio, ratio >= factor) : '')
}

/** Ten times the work may take twice as long for each part of it, which leaves room for sorting, caches and the collector. */
export function growth(title, ours, tenth) {
  const ratio = ours / Math.max(tenth, 1) // the browser's clock is coarse
  print(title, duration(ours), others(ours, { 'a tenth': tenth }), 'at most 20x a tenth', verdict(ratio, ratio <= 20))
}

export function size(title, megabytes, budget) {
  const judged = budget ? [`a budget of ${budget} MB`, 'at most 1x budget', verdict(megabytes / budget, megabytes <= budget)] : ['', '', '']
  print(title, `${megabytes.toFixed(2)} MB`, ...judged)
}
