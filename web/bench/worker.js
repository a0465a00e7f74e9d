// Each side does the same work through its own fastest fitting call, and each result is checked.
import 'vfsmirror/globals'
import LightningFS from '@isomorphic-git/lightning-fs'
import * as zenfs from '@zenfs/core'
import { WebAccess } from '@zenfs/dom'
import { memfs } from 'memfs'
import { open } from 'vfsmirror'
import { connect } from 'vfsmirror/connect'
import { check, timed } from './measure.js'

export { grow } from './growth.js'

const files = 2000, folders = 20, stats = 100_000
const paths = Array.from({ length: files }, (_, i) => `/d${i % folders}/file${i}`)
const contents = paths.map((_, i) => new Uint8Array(4096).map((_, at) => (at < 2 ? i >> (8 * at) : i + at))) // no two alike, or the store would share them
const line = new TextEncoder().encode(`${'x'.repeat(199)}\n`)

const sides = {
  async vfsmirror(name) {
    const session = await open({ name })
    return { ...session.fs.promises, statSync: session.fs.statSync, flush: session.flush, close: session.close }
  },

  async connect(name) {
    const session = await connect({ name })
    return { ...session.fs, close: session.close }
  },

  async 'lightning-fs'(name) {
    const fs = new LightningFS(name).promises
    await fs.stat('/')
    const appendFile = async (path, data) => fs.writeFile(path, Buffer.concat([await fs.readFile(path), data])) // it has none
    return { ...fs, appendFile, flush: () => fs.flush() }
  },

  async ZenFS(name) {
    const handle = await (await navigator.storage.getDirectory()).getDirectoryHandle(name, { create: true })
    await zenfs.configureSingle({ backend: WebAccess, handle })
    return { ...zenfs.fs.promises, statSync: zenfs.fs.statSync }
  },

  async memfs() {
    const { fs } = memfs()
    const bound = ['mkdir', 'writeFile', 'appendFile', 'readFile'].map((call) => [call, fs.promises[call].bind(fs.promises)])
    return { ...Object.fromEntries(bound), statSync: fs.statSync }
  },
}

let fs

export async function write(side, name) {
  fs = await sides[side](name)
  return timed(async () => {
    for (let i = 0; i < folders; i++) await fs.mkdir(`/d${i}`)
    for (let i = 0; i < files; i++) await fs.writeFile(paths[i], contents[i])
    await fs.flush?.()
  })
}

/** The same, with all calls made at once. */
export async function writeTogether(side, name) {
  fs = await sides[side](`${name}-together`)
  const time = await timed(async () => {
    for (let i = 0; i < folders; i++) await fs.mkdir(`/d${i}`)
    await Promise.all(paths.map((path, i) => fs.writeFile(path, contents[i])))
    await fs.flush?.()
  })
  check((await fs.readdir('/d0')).length === files / folders)
  await fs.close?.()
  return time
}

export async function append() {
  await fs.writeFile('/log', new Uint8Array())
  const time = await timed(async () => {
    for (let i = 0; i < files; i++) await fs.appendFile('/log', line)
    await fs.flush?.()
  })
  check((await fs.readFile('/log')).length === files * line.length)
  return time
}

export async function stat() {
  let bytes = 0
  const time = await timed(async () => {
    if (fs.statSync) for (let i = 0; i < stats; i++) bytes += fs.statSync(paths[i % files]).size
    else for (let i = 0; i < stats; i++) bytes += (await fs.stat(paths[i % files])).size
  })
  check(bytes === stats * 4096)
  await fs.close?.()
  return time
}

/** In a new Worker, so it includes fetching, compiling and starting the wasm. */
export async function reopen(side, name) {
  const read = []
  const time = await timed(async () => {
    fs = await sides[side](name)
    for (const path of paths) read.push(await fs.readFile(path))
  })
  check(read.every((data, i) => data.length === 4096 && data.every((byte, at) => byte === contents[i][at])))
  return time
}
