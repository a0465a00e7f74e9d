// Makes the data of a Go wasm module smaller, by a quarter of the whole download. The code is not touched.

const dataSection = 11, i32Const = 0x41, end = 0x0b

export function shrink(wasm: Buffer): Buffer {
  const { before, memory, after } = readData(wasm)
  dropTraceTables(memory)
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

// The layouts of pcHeader, moduledata and _func in Go's runtime. The magic changes when the first and the last do.
const header = { magic: Buffer.from([0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8]), functions: 8, names: 32, files: 40, tables: 56, index: 64 }
const moduledata = { buckets: 152, funcdata: 320, end: 328 }
const func = { name: 4, pcsp: 16, pcfile: 20, pcln: 24, npcdata: 28, cuOffset: 32, startLine: 36, nfuncdata: 43, pcdata: 44 }

// From internal/abi: what only traces read, and the preemption that wasm lacks.
const unreadPcdata = [0, 2, 3] // UnsafePoint, InlTreeIndex, ArgLiveIndex
const unreadFuncdata = [3, 5, 6] // InlTree, ArgInfo, ArgLiveInfo
const noFuncdata = 0xffffffff

/** Tables that lie back to back. Functions refer to them by offset, and share those that are equal. */
class Tables {
  /** For each table, the addresses of the fields that still need it. */
  readonly #users = new Map<number, number[]>()

  constructor(readonly memory: Buffer, readonly start: number, readonly none: number, readonly alignment: number) {}

  note(field: number, isNeeded: boolean): void {
    const offset = this.memory.readUInt32LE(field)
    if (offset === this.none) return
    const users = this.#users.get(offset) ?? []
    this.#users.set(offset, users)
    if (isNeeded) users.push(field)
    else this.memory.writeUInt32LE(this.none, field)
  }

  /** Moves the needed ones together. The last stays, as nothing tells where it ends. */
  pack(): void {
    const { memory, start, alignment } = this
    const offsets = [...this.#users.keys()].sort((a, b) => a - b)
    let free = offsets[0]
    for (const [i, offset] of offsets.slice(0, -1).entries()) {
      const users = this.#users.get(offset)!
      if (users.length === 0) continue
      free += (offset - free) % alignment
      for (const field of users) memory.writeUInt32LE(free, field)
      free += memory.copy(memory, start + free, start + offset, start + offsets[i + 1])
    }
    memory.fill(0, start + free, start + offsets.at(-1)!)
  }
}

/**
 * The runtime finds a function by searching forward from the number in a bucket. Each function has
 * 16 buckets, of which wasm reads the first. Numbers that repeat compress, and cost a few steps.
 */
function thinBuckets(memory: Buffer, start: number, functions: number): void {
  const size = 16 * 20
  for (let i = 0; i < functions - 1; i++) { // the last has fewer
    const at = start + i * size
    if (memory.readUInt32LE(at) !== i) throw new Error('this version of Go has buckets of an unknown kind')
    memory.fill(0, at, at + size)
    memory.writeUInt32LE(i - (i % 8), at)
  }
}

/** Keeps the names of the functions that are not inlined, without type arguments, which a trace leaves out too. */
function packNames(memory: Buffer, fields: number[], start: number, end: number): void {
  const old = memory.toString('latin1', start, end)
  memory.fill(0, start, end)
  const offsets = new Map<string, number>()
  let free = 1 // 0 stands for no name
  for (const field of fields) {
    const from = memory.readUInt32LE(field)
    const name = old.slice(from, old.indexOf('\0', from)).replace(/\[.*]/, '[]').replace('github.com/vfsmirror/vfsmirror/', '').replace(/^type:.*/, 'type:.')
    if (!offsets.has(name)) {
      offsets.set(name, free)
      free += memory.write(`${name}\0`, start + free, 'latin1')
    }
    memory.writeUInt32LE(offsets.get(name)!, field)
  }
}

/** Leaves a panic's trace with the names of its frames only: no files, lines, arguments or inlined calls. */
function dropTraceTables(memory: Buffer): void {
  const word = (at: number) => memory.readUInt32LE(at)
  const start = memory.indexOf(header.magic)
  const [names, files, tables, index] = [header.names, header.files, header.tables, header.index].map((field) => start + word(start + field))
  const module = memory.indexOf(new Uint8Array(BigUint64Array.of(BigInt(start), BigInt(names)).buffer))
  const pcdata = new Tables(memory, tables, 0, 1)
  const funcdata = new Tables(memory, word(module + moduledata.funcdata), noFuncdata, 8)
  if (start < 0 || module < 0 || funcdata.start < index || funcdata.start > word(module + moduledata.end)) {
    throw new Error('this version of Go has a function table of an unknown kind')
  }

  const nameFields: number[] = []
  for (let i = 0; i < word(start + header.functions); i++) {
    const at = index + word(index + 8 * i + 4)
    const npcdata = word(at + func.npcdata)
    nameFields.push(at + func.name)
    for (const field of [func.pcsp, func.pcfile, func.pcln]) pcdata.note(at + field, field === func.pcsp)
    for (let n = 0; n < npcdata; n++) pcdata.note(at + func.pcdata + 4 * n, !unreadPcdata.includes(n))
    for (let n = 0; n < memory[at + func.nfuncdata]; n++) funcdata.note(at + func.pcdata + 4 * (npcdata + n), !unreadFuncdata.includes(n))
    for (const field of [func.cuOffset, func.startLine]) memory.writeUInt32LE(0, at + field)
  }

  thinBuckets(memory, word(module + moduledata.buckets), word(start + header.functions))
  pcdata.pack()
  funcdata.pack()
  packNames(memory, nameFields, names, files)
  memory.fill(0, files, tables)
}
