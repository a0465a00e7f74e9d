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
const moduledata = { funcdata: 320, end: 328 }
const func = { name: 4, pcsp: 16, pcfile: 20, pcln: 24, npcdata: 28, cuOffset: 32, startLine: 36, nfuncdata: 43, pcdata: 44 }

// From internal/abi: what only traces read, and the preemption that wasm lacks.
const unreadPcdata = [0, 2, 3] // UnsafePoint, InlTreeIndex, ArgLiveIndex
const unreadFuncdata = [3, 5, 6] // InlTree, ArgInfo, ArgLiveInfo
const noFuncdata = 0xffffffff

/** Tables that lie back to back. Functions refer to them by offset, and share those that are equal. */
class Tables {
  readonly needed = new Set<number>()
  readonly dropped = new Set<number>()

  constructor(readonly start: number) {}

  clearDropped(memory: Buffer): void {
    const offsets = [...new Set([...this.needed, ...this.dropped])].sort((a, b) => a - b)
    for (const [i, offset] of offsets.slice(0, -1).entries()) {
      if (!this.needed.has(offset)) memory.fill(0, this.start + offset, this.start + offsets[i + 1])
    }
  }
}

/** Leaves a panic's trace with the names of its frames only: no files, lines, arguments or inlined calls. */
function dropTraceTables(memory: Buffer): void {
  const word = (at: number) => memory.readUInt32LE(at)
  const start = memory.indexOf(header.magic)
  const [names, files, tables, index] = [header.names, header.files, header.tables, header.index].map((field) => start + word(start + field))
  const module = memory.indexOf(new Uint8Array(BigUint64Array.of(BigInt(start), BigInt(names)).buffer))
  const pcdata = new Tables(tables)
  const funcdata = new Tables(word(module + moduledata.funcdata))
  if (start < 0 || module < 0 || funcdata.start < index || funcdata.start > word(module + moduledata.end)) {
    throw new Error('this version of Go has a function table of an unknown kind')
  }

  function sort(field: number, among: Tables, isRead: boolean, none: number) {
    if (word(field) === none) return
    among[isRead ? 'needed' : 'dropped'].add(word(field))
    if (!isRead) memory.writeUInt32LE(none, field)
  }
  const ownNames = new Set<number>()
  for (let i = 0; i < word(start + header.functions); i++) {
    const at = index + word(index + 8 * i + 4)
    const npcdata = word(at + func.npcdata)
    ownNames.add(names + word(at + func.name))
    for (const field of [func.pcsp, func.pcfile, func.pcln]) sort(at + field, pcdata, field === func.pcsp, 0)
    for (let n = 0; n < npcdata; n++) sort(at + func.pcdata + 4 * n, pcdata, !unreadPcdata.includes(n), 0)
    for (let n = 0; n < memory[at + func.nfuncdata]; n++) sort(at + func.pcdata + 4 * (npcdata + n), funcdata, !unreadFuncdata.includes(n), noFuncdata)
    for (const field of [func.cuOffset, func.startLine]) memory.writeUInt32LE(0, at + field)
  }

  pcdata.clearDropped(memory)
  funcdata.clearDropped(memory)
  for (let at = names, end; at < files; at = end + 1) {
    end = memory.indexOf(0, at)
    if (!ownNames.has(at)) memory.fill(0, at, end)
  }
  memory.fill(0, files, tables)
}
