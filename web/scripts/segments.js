// Go's linker starts a new data segment after every eight zeros. Their 60,000 offsets do not
// compress, and each is one more step when the module is compiled and started.

const dataSection = 11, i32Const = 0x41, end = 0x0b
const longestGap = 64

/** LEB128 of a number that is not negative. It reads the same as signed and as unsigned. */
const leb = (n) => (n < 64 ? [n] : [(n & 127) | 128, ...leb(n >>> 7)])

/** Returns the same module, with the segments joined that only a few zeros separate. */
export function joinSegments(wasm) {
  let at = 8 // past the magic and the version
  const take = (size) => wasm.subarray(at, (at += size))
  const number = (byte = wasm[at++]) => (byte < 128 ? byte : (byte & 127) + 128 * number())
  function expect(...bytes) {
    if (!take(bytes.length).equals(Buffer.from(bytes))) throw new Error(`a data segment of an unknown kind, at byte ${at}`)
  }

  while (wasm[at++] !== dataSection) take(number())
  const before = wasm.subarray(0, at)
  number() // the section's size

  const runs = []
  for (let left = number(); left > 0; left--) {
    expect(0, i32Const)
    const offset = number()
    expect(end)
    const data = take(number())
    const gap = offset - runs.at(-1)?.end
    if (gap >= 0 && gap <= longestGap) runs.at(-1).parts.push(Buffer.alloc(gap), data)
    else runs.push({ offset, parts: [data] })
    runs.at(-1).end = offset + data.length
  }

  const segments = runs.flatMap((run) => [Buffer.from([0, i32Const, ...leb(run.offset), end, ...leb(run.end - run.offset)]), ...run.parts])
  const section = Buffer.concat([Buffer.from(leb(runs.length)), ...segments])
  return Buffer.concat([before, Buffer.from(leb(section.length)), section, wasm.subarray(at)])
}
