// What the browser tests run in a Worker. Every node: import here, and in the packages, is aliased.
import { spawn, spawnSync } from 'node:child_process'
import fs from 'node:fs'
import fsp from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { runInNewContext } from 'node:vm'
import { grantArgs, launcherPath, probe } from '@deepseek-ai/node-addon-landlock-run'
import * as chokidar4 from 'chokidar4'
import * as chokidar5 from 'chokidar5'
import * as chokidar6 from 'chokidar6'
import graceful from 'graceful-fs'
import git from 'isomorphic-git'
import { install, open } from 'vfsmirror'
import { openDirectory } from '../../examples/directory-mirror.ts'
import { sleep, until } from '../support/until.js'

export { orders } from './orders.js'
export { list, remove, salvage, verify } from 'vfsmirror'

let session

export async function start(options = {}) {
  session = await open({ lockWait: 30_000, ...options, images: options.images?.map((bytes) => Uint8Array.from(bytes)) })
  install(session)
  return { created: session.created, recovery: session.recovery, isolated: self.crossOriginIsolated }
}

export const close = () => session.close()
export const fork = (...args) => session.fork(...args)
export const snapshot = (name) => session.snapshots.create(name)
export const call = (name, ...args) => fs[name](...args)
export const exportTar = async (path) => [...(await session.exportTar(path))]
export const saved = () => until(() => session.status().pendingBytes === 0)
export const lastError = () => session.status().lastError?.code
export const absent = () => runInNewContext('1')

/** No two of its blocks are alike, so the store can share none. */
function contentOf(path, size) {
  const data = Buffer.alloc(size, path)
  for (let at = 0; at + 4 <= size; at += 4096) data.writeUInt32LE(at, at)
  return data
}

export function save(path, size) {
  fs.writeFileSync(path, contentOf(path, size), { flush: true })
}

export const holds = (path, size) => fs.readFileSync(path).equals(contentOf(path, size))

export async function copyByStreams(from, to) {
  await pipeline(fs.createReadStream(from), fs.createWriteStream(to))
  return fs.readFileSync(from).equals(fs.readFileSync(to))
}

/** Forks, and hangs for good once so many bytes are written, which it tells the page. */
export function forkAndHang(place, bytes) {
  const { prototype } = self.FileSystemSyncAccessHandle
  const { write } = prototype
  prototype.write = function (data, options) {
    if ((bytes -= data.length) > 0) return write.call(this, data, options)
    postMessage({})
    for (;;);
  }
  return session.fork(place)
}

/** Flips a byte wherever text is in the files of a stored session. */
export async function damage(name, text) {
  const dir = await (await (await navigator.storage.getDirectory()).getDirectoryHandle('vfsmirror')).getDirectoryHandle(name)
  for await (const entry of dir.values()) {
    const file = await entry.createSyncAccessHandle()
    const bytes = Buffer.alloc(file.getSize())
    file.read(bytes)
    const at = bytes.indexOf(text)
    if (at >= 0) file.write(Uint8Array.of(~bytes[at]), { at })
    file.close()
  }
}

async function observe(chokidar, root, options) {
  const events = []
  const watcher = chokidar.watch(root, options).on('all', (event, path) => events.push(`${event} ${path}`)).on('error', reportError)
  await new Promise((resolve) => watcher.on('ready', resolve))
  return {
    events,
    watcher,
    /** Chokidar attaches some watches after it reports, and merges changes that come within 50 ms. */
    async after(change, event) {
      for (let i = 0; i < 20; i++) await sleep(5) // in steps, so that its tasks get turns even if the Worker stalls
      await change()
      await until(() => events.includes(event)).catch(() => Promise.reject(new Error(`no "${event}" among ${events}`)))
    },
  }
}

export async function watchWith(version, usePolling) {
  const chokidar = { 4: chokidar4, 5: chokidar5, 6: chokidar6 }[version]
  const options = { usePolling, interval: 10, binaryInterval: 10 }
  fs.mkdirSync('/w/sub', { recursive: true })
  fs.writeFileSync('/w/sub/old', '')
  const present = await observe(chokidar, '/w', options)
  await present.after(() => fs.writeFileSync('/w/sub/new', '1'), 'add /w/sub/new')
  await present.after(() => fs.appendFileSync('/w/sub/new', '2'), 'change /w/sub/new')
  await present.after(() => fs.unlinkSync('/w/sub/new'), 'unlink /w/sub/new')

  const missing = await observe(chokidar, '/w/late', options)
  await present.watcher.close()
  await missing.after(() => fs.mkdirSync('/w/late'), 'addDir /w/late')
  await missing.after(() => fs.writeFileSync('/w/late/f', ''), 'add /w/late/f')
  await missing.watcher.close()
  fs.writeFileSync('/w/late/after-close', '')
  await sleep(100)
  return [...new Set([...present.events, ...missing.events])]
}

/** Versions 4 and 5 follow one missing level only, on the real node:fs too. */
export async function watchFarAhead(usePolling) {
  const { events, watcher, after } = await observe(chokidar6, '/a/b/c', { usePolling, interval: 10, binaryInterval: 10 })
  await after(() => fs.mkdirSync('/a'), 'addDir /a')
  await after(() => fs.mkdirSync('/a/b/c', { recursive: true }), 'addDir /a/b/c')
  await after(() => fs.writeFileSync('/a/b/c/f', ''), 'add /a/b/c/f')
  await watcher.close()
  return events
}

/** Makes numbered rounds of changes until the Worker is terminated, and tells the page of each that is durable. */
export async function churn(options) {
  await start(options)
  const acknowledge = new BroadcastChannel('durable')
  for (let round = roundsKept() + 1; ; round++) {
    fs.writeFileSync('/next', Buffer.alloc(300_000, `${round},`)) // large enough for a compaction every few rounds
    fs.renameSync('/next', '/last')
    fs.appendFileSync('/rounds', '.', { flush: round % 3 === 0 })
    if (round % 3 === 0) acknowledge.postMessage(round)
    if (round % 10 === 0) await close().then(() => start(options))
  }
}

/** Writes once, and then keeps the thread in one of several ways until the Worker is terminated. It tells the page when half a second has passed. */
export async function hog(how) {
  fs.writeFileSync('/first', 'kept')
  const steps = {
    writes: () => fs.appendFileSync('/log', '.'),
    reads: () => fs.existsSync('/first'),
    methods: () => session.status(),
  }
  const started = Date.now()
  for (let late = 0; ; ) {
    if (Date.now() > started + 500) late++
    steps[how.step]()
    if (late === 1) postMessage({})
    if (how.awaits) await null
  }
}

/** Opens a session while one of the browser's functions throws. */
export async function startWhileRefused(owner, method, name) {
  self[owner].prototype[method] = () => Promise.reject(new DOMException('refused', name))
  await open({ name: 'refused', lockWait: 0 })
}

export function overflowStack() {
  const walk = (depth) => (fs.writeFileSync(`/f${depth % 50}`, 'x', { flush: depth % 500 === 0 }), walk(depth + 1), depth)
  try {
    walk(0)
  } catch {
    return fs.readdirSync('/').length
  }
}

export function roundsKept() {
  const rounds = fs.statSync('/rounds', { throwIfNoEntry: false })?.size ?? 0
  const holdsRound = (round) => fs.readFileSync('/last').equals(Buffer.alloc(300_000, `${round},`))
  if (rounds > 0 && !holdsRound(rounds)) throw new Error(`/last is not of round ${rounds}`)
  return rounds
}

export async function readInOtherWays() {
  fs.mkdirSync('/d')
  fs.writeFileSync('/d/f.txt', 'é\nb')
  const lines = []
  for await (const line of (await fsp.open('/d/f.txt')).readLines()) lines.push(line)
  const streamed = await new Response((await fsp.open('/d/f.txt')).readableWebStream()).text()
  return [fs.globSync('**/*.txt'), lines, streamed, await (await fs.openAsBlob('/d/f.txt')).text()]
}

export async function copyGracefully() {
  await new Promise((resolve) => graceful.writeFile('/from', 'text', resolve))
  await pipeline(graceful.createReadStream('/from'), graceful.createWriteStream('/to'))
  return graceful.readFileSync('/to', 'utf8')
}

async function writeAtomically(path, text, mode) {
  const file = await fsp.open(`${path}.tmp`, 'wx', mode)
  await file.writeFile(text)
  await file.sync()
  await file.close()
  await fsp.rename(`${path}.tmp`, path)
}

export async function firstBoot() {
  const skills = await observe(chokidar5, '/workspace/skills')
  await writeAtomically('/workspace/settings.json', '{"theme":"dark"}')
  await writeAtomically('/workspace/credentials', 'secret', 0o600)
  await skills.after(() => fsp.mkdir('/workspace/skills'), 'addDir /workspace/skills')
  await skills.after(() => fsp.writeFile('/workspace/skills/a.md', '# a'), 'add /workspace/skills/a.md')
  await fsp.writeFile('/app/cache', 'volatile')
  await skills.watcher.close()
  await session.flush()
}

export function listing() {
  const files = fs.readdirSync('/', { recursive: true }).filter((name) => fs.statSync(name).isFile())
  return Object.fromEntries(files.map((name) => [name, `${(fs.statSync(name).mode & 0o777).toString(8)} ${fs.readFileSync(name)}`]))
}

/** Changes a session on a directory, and returns its files: as they are, and as a second session finds them. */
export async function mirrorToDirectory() {
  const directory = await (await navigator.storage.getDirectory()).getDirectoryHandle('picked', { create: true })
  session = await openDirectory(directory)
  install(session)
  fs.mkdirSync('/a/b', { recursive: true })
  fs.writeFileSync('/a/b/log', 'one')
  fs.appendFileSync('/a/b/log', 'two')
  fs.writeFileSync('/gone', 'long text')
  fs.writeFileSync('/cut', 'long text')
  fs.truncateSync('/cut', 4)
  fs.renameSync('/a', '/c')
  fs.unlinkSync('/gone')
  await writeAtomically('/c/settings', '{}')
  const before = listing()
  await session.close()
  install(await openDirectory(directory))
  return [before, listing()]
}

export async function commit(message) {
  const repo = { fs, dir: '/repo' }
  await fsp.mkdir('/repo/src', { recursive: true })
  await git.init({ ...repo, defaultBranch: 'main' })
  await fsp.writeFile(`/repo/src/${message}.txt`, message.repeat(1000))
  await fsp.symlink(`src/${message}.txt`, `/repo/${message}`)
  await git.add({ ...repo, filepath: '.' })
  const id = await git.commit({ ...repo, message, author: { name: 'test', email: 'test@example.invalid' } })
  fs.fsyncSync(fs.openSync('/repo'))
  return id
}

export const probeLauncher = () => probe()
export const launchSync = (...args) => spawnSync(launcherPath(), args, { encoding: 'utf8' })

/** With no grants there is no launcher. */
export function run(grants, script) {
  const argv = [...(grants ? [launcherPath(), ...grantArgs(grants), '--'] : []), 'bash', '-c', script]
  const child = spawn(argv[0], argv.slice(1), { stdio: ['ignore', 'pipe', 'pipe'] })
  const result = { stdout: '', stderr: '' }
  for (const name of Object.keys(result)) child[name].on('data', (chunk) => (result[name] += chunk))
  return new Promise((resolve, reject) => child.on('error', reject).on('close', (status) => resolve({ status, ...result })))
}

export const runTogether = (...jobs) => Promise.all(jobs.map((job) => run(...job)))

/** It resolves only if timers fire while the script spins. */
export async function killSpinning(script) {
  const child = spawn('bash', ['-c', script], { stdio: 'ignore' })
  for (let i = 0; i < 5; i++) await sleep(5)
  child.kill()
  return new Promise((resolve) => child.on('close', (...how) => resolve(how)))
}
