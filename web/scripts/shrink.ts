// Makes the data of a Go wasm module smaller, by a sixth of the whole download. The code is not touched.

const dataSection = 11, i32Const = 0x41, end = 0x0b

export function shrink(wasm: Buffer): Buffer {
  const { before, memory, after } = readData(wasm)
  dropLineNumbers(memory)
  const section = segmentsOf(memory)
  return Buffer.concat([before, Buffer.from(leb(section.length)), section, after])
}

/** LEB128 of a number that is not negative. It reads the same as signed and as unsigned. */
const leb = (n: number): number[] => (n < 64 ? [n] : [(n & 127) | 128, ...leb(n >>> 7)])

/** The memory that a module starts with, and the bytes around the section that says so. */
function readData(wasm: Buffer) {
  let at = 8 // past the magic and the version
  const take = (size: number) => wasm.subarray(at, (at += size))
  const number = (byte = wasm[at++]): number => (byte < 128 ? byte : (byte & 127) + 128 * number())
  function expect(...bytes: number[]) {
    if (!take(bytes.length).equals(Buffer.from(bytes))) throw new Error(`a data segment of an unknown kind, at byte ${at}`)
  }

  while (wasm[at++] !== dataSection) take(number())
  const before = wasm.subarray(0, at)
  number() // the section's size
  const segments = Array.from({ length: number() }, () => {
    expect(0, i32Const)
    const offset = number()
    expect(end)
    return { offset, data: take(number()) }
  })
  const memory = Buffer.alloc(segments.reduce((size, { offset, data }) => Math.max(size, offset + data.length), 0))
  for (const { offset, data } of segments) data.copy(memory, offset)
  return { before, memory, after: wasm.subarray(at) }
}

/**
 * Go's linker starts a new segment after every eight zeros, and those 60,000 offsets do not
 * compress. Here it takes 64.
 */
function segmentsOf(memory: Buffer): Buffer {
  const gap = Buffer.alloc(64)
  const segments = []
  for (let at = 0; at < memory.length; at++) {
    if (memory[at] === 0) continue
    const next = memory.indexOf(gap, at)
    const data = memory.subarray(at, next < 0 ? undefined : next)
    segments.push(Buffer.concat([Buffer.from([0, i32Const, ...leb(at), end, ...leb(data.length)]), data]))
    at += data.length
  }
  return Buffer.concat([Buffer.from(leb(segments.length)), ...segments])
}

// The layouts of pcHeader and _func in Go's runtime. The magic changes when they do.
const header = { magic: Buffer.from([0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8]), functions: 8, files: 40, tables: 56, index: 64 }
const func = { pcsp: 16, pcfile: 20, pcln: 24, npcdata: 28, startLine: 36, pcdata: 44 }

/** Leaves every function without tables of files and lines, so that a panic's trace has names only. */
function dropLineNumbers(memory: Buffer): void {
  const start = memory.indexOf(header.magic)
  if (start < 0) throw new Error('this version of Go has a function table of an unknown kind')
  const word = (at: number) => memory.readUInt32LE(at)
  const [tables, index] = [start + word(start + header.tables), start + word(start + header.index)]
  memory.fill(0, start + word(start + header.files), tables)

  const needed = new Set([0]), lines = new Set<number>() // offsets of tables, which functions share when they are equal
  for (let i = 0; i < word(start + header.functions); i++) {
    const at = index + word(index + 8 * i + 4)
    needed.add(word(at + func.pcsp))
    for (let n = 0; n < word(at + func.npcdata); n++) needed.add(word(at + func.pcdata + 4 * n))
    lines.add(word(at + func.pcfile)).add(word(at + func.pcln))
    for (const field of [func.pcfile, func.pcln, func.startLine]) memory.writeUInt32LE(0, at + field)
  }
  const offsets = [...new Set([...needed, ...lines])].sort((a, b) => a - b)
  offsets.slice(0, -1).forEach((offset, i) => needed.has(offset) || memory.fill(0, tables + offset, tables + offsets[i + 1]))
}
