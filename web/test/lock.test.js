import assert from 'node:assert/strict'
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { test } from 'node:test'
import { open } from 'vfsmirror'
import { mirrorctl, mirrorctlPath } from './support/mirrorctl.js'
import { need } from './support/need.js'
import { tempDir } from './support/temp.js'

/** Node 20, and one that does not pad the names of abstract sockets. */
const nodes = [process.execPath, process.env.OTHER_NODE].filter(Boolean)
const isOld = (node) => spawnSync(node, ['--version'], { encoding: 'utf8' }).stdout?.startsWith('v20.')
const onLinux = process.platform === 'linux'
const twoNodes = need(onLinux && nodes.filter(isOld).length === 1 && nodes.length === 2, 'Linux, Node 20 and a later Node, one of them named in OTHER_NODE')
const flock = need(onLinux && spawnSync('flock', ['--help']).status === 0, 'flock')

const inUse = 'ERR_STORE_IN_USE'
const library = import.meta.resolve('vfsmirror')
const report = (taking) => `console.log(await (${taking}).then(() => 'held', (error) => error.code)); process.stdin.resume()`

/** Programs that take the lock, say how that went, and keep it until their input ends. */
const takers = {
  now: (file) => report(`(await import('${library}')).open({ file: ${JSON.stringify(file)}, lockWait: 0 })`),
  // With flock(1) out of reach, as in a container that has only Node.
  byName: (file) => `process.getBuiltinModule('child_process').spawnSync = () => ({ status: null }); ${takers.now(file)}`,
  'release 0.1.0'(file) {
    const { dev, ino } = fs.statSync(file, { bigint: true })
    const server = `process.getBuiltinModule('net').createServer().unref()`
    return report(`new Promise((held, failed) => ${server}.on('error', () => failed({ code: '${inUse}' })).listen('\\0vfsmirror-${dev}-${ino}', held))`)
  },
}

async function take(t, [command, ...args], code) {
  const child = spawn(command, [...args, '--input-type=module', '-e', code], { stdio: ['pipe', 'pipe', 'inherit'] })
  t.after(() => child.kill('SIGKILL'))
  const [said] = await once(child.stdout, 'data')
  async function end() {
    child.kill('SIGKILL')
    await once(child, 'exit')
  }
  return { said: String(said).trim(), end }
}

async function storeIn(t) {
  const file = `${tempDir(t)}/session`
  await (await open({ file })).close()
  return file
}

async function excludes(t, file, [first, firstTaker], [second, secondTaker]) {
  const holder = await take(t, first, takers[firstTaker](file))
  const refused = await take(t, second, takers[secondTaker](file))
  assert.deepEqual([holder.said, refused.said], ['held', inUse], `${firstTaker} under ${first}, then ${secondTaker} under ${second}`)
  await Promise.all([holder.end(), refused.end()])
}

test('two versions of Node never share a store', { skip: twoNodes }, async (t) => {
  const file = await storeIn(t)
  for (const [first, second] of [nodes, nodes.toReversed()]) {
    for (const taker of ['now', 'byName']) await excludes(t, file, [[first], taker], [[second], taker])
  }
})

test('the lock holds against release 0.1.0', { skip: twoNodes }, async (t) => {
  const file = await storeIn(t)
  for (const ours of nodes) {
    for (const theirs of nodes) {
      await excludes(t, file, [[theirs], 'release 0.1.0'], [[ours], 'now'])
      // Node 20 cannot take the one name that the release has under a later Node.
      if (!isOld(ours) || isOld(theirs)) await excludes(t, file, [[ours], 'now'], [[theirs], 'release 0.1.0'])
    }
  }
})

test('the lock is flock(2) too, which any program can take', { skip: flock }, async (t) => {
  const file = await storeIn(t)
  const isFree = () => spawnSync('flock', ['-n', file, 'true']).status === 0
  const session = await open({ file })
  assert.equal(isFree(), false)
  await session.close()
  assert.equal(isFree(), true)
  assert.equal((await take(t, ['flock', '--no-fork', file, process.execPath], takers.now(file))).said, inUse)
})

test('mirrorctl and Node keep out of each other, and see what the other wrote', { skip: twoNodes }, async (t) => {
  const file = await storeIn(t)
  for (const node of nodes) {
    for (const taker of ['now', 'byName']) {
      const holder = await take(t, [node], takers[taker](file))
      assert.throws(() => mirrorctl('--wait', '1ms', 'ls', file), /store is in use/)
      await holder.end()
    }
  }

  const shell = spawn(mirrorctlPath(), ['sh', file, '-c', 'echo text >/f; echo held; cat'], { stdio: ['pipe', 'pipe', 'inherit'] })
  t.after(() => shell.kill('SIGKILL'))
  await once(shell.stdout, 'data')
  for (const node of nodes) {
    for (const taker of Object.values(takers)) assert.equal((await take(t, [node], taker(file))).said, inUse)
  }
  shell.stdin.end()
  await once(shell, 'exit')
  const session = await open({ file })
  assert.equal(session.fs.readFileSync('/f', 'utf8'), 'text\n')
  await session.close()
})
