// Go runs on its caller's stack, and cannot go on after an exception has passed through it. So each
// way in first makes sure of some room: a caller that is about to overflow does so here instead.
//
// Touching that much stack would cost more than most calls. But a function is refused when its frame
// does not fit, and the frame must have room for what a branch keeps, even one that is never taken:
//
//   descend(levels):
//     if levels < 0: load many values, call descend(0), and store their sum
//     if levels > 0: descend(levels - 1)

const frameBytes = 8 << 10
const reserveBytes = 96 << 10 // V8 wants 40 KiB to compile a function at its first call

const op = { if: 0x04, end: 0x0b, call: 0x10, get: 0x20, load: 0x29, store: 0x37, const: 0x41, less: 0x48, greater: 0x4a, sub: 0x6b, add: 0x7c }
const noResult = 0x40, i32 = 0x7f, func = 0x60

const leb = (n: number): number[] => (n < 128 ? [n] : [(n & 127) | 128, ...leb(n >>> 7)])
const sized = (bytes: number[]) => [...leb(bytes.length), ...bytes]

function assemble(): Uint8Array<ArrayBuffer> {
  const offsets = Array.from({ length: frameBytes / 8 }, (_, i) => 8 * i)
  const body = [
    0, // no locals
    op.get, 0, op.const, 0, op.less, op.if, noResult,
    op.const, 0,
    ...offsets.flatMap((offset) => [op.const, 0, op.load, 3, ...leb(offset)]),
    op.const, 0, op.call, 0,
    ...offsets.slice(1).map(() => op.add),
    op.store, 3, 0, op.end,
    op.get, 0, op.const, 0, op.greater, op.if, noResult, op.get, 0, op.const, 1, op.sub, op.call, 0, op.end,
    op.end,
  ]
  return Uint8Array.from([
    0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
    1, ...sized([1, func, 1, i32, 0]), // types
    3, ...sized([1, 0]), // functions
    5, ...sized([1, 0, 1]), // one page of memory
    7, ...sized([1, 0, 0, 0]), // the function is exported with an empty name
    10, ...sized([1, ...sized(body)]), // code
  ])
}

let loading: Promise<() => void> | undefined

/** Resolves to a function that throws the host's stack overflow unless there is room for Go. */
export function stackCheck(): Promise<() => void> {
  loading ??= WebAssembly.instantiate(assemble()).then(({ instance }) => {
    const descend = instance.exports[''] as (levels: number) => void
    return () => descend(reserveBytes / frameBytes - 1)
  })
  return loading
}
