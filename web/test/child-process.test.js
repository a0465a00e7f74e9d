import assert from 'node:assert/strict'
import real from 'node:child_process'
import { once } from 'node:events'
import { after, test } from 'node:test'
import { promisify } from 'node:util'
import { open } from 'vfsmirror'

const session = await open({ shell: true })
after(session.close)

async function story(child, act) {
  const seen = { events: [], stdout: '', stderr: '' }
  for (const event of ['spawn', 'exit', 'close']) child.on(event, (...args) => seen.events.push([event, ...args]))
  child.on('error', ({ name, code, syscall }) => seen.events.push([name, code, syscall]))
  for (const name of ['stdout', 'stderr']) child[name]?.on('data', (chunk) => (seen[name] += chunk))
  act?.(child)
  await new Promise((resolve) => child.on('close', resolve))
  return seen
}

const cases = {
  'output and status': ({ spawn }) => story(spawn('sh', ['-c', 'echo out; echo err >&2; exit 3'])),
  'input larger than a pipe': ({ spawn }) => story(spawn('cat'), (child) => child.stdin.end('line\n'.repeat(100_000))),
  'cwd, env and shell': ({ spawn }) => story(spawn('echo $A; pwd', { shell: true, cwd: '/', env: { A: 'a b' }, stdio: ['ignore'] })),
  'an unknown command': ({ spawn }) => story(spawn('bwrap-is-not-here')),
  kill: ({ spawn }) => story(spawn('sleep', ['100']), (child) => child.kill('SIGKILL')),
  timeout: ({ spawn }) => story(spawn('sleep', ['100'], { timeout: 10 })),
  abort: ({ spawn }) => story(spawn('sleep', ['100'], { signal: AbortSignal.abort() })),
  'output that nobody reads': ({ spawn }) => once(spawn('echo', ['lost']), 'close'),
  exec: ({ exec }) => promisify(exec)('echo a; echo b >&2; exit 2').catch(({ code, stdout, stderr }) => ({ code, stdout, stderr })),
  'null for what is optional': ({ spawn }) => story(spawn('echo', null, { env: null, killSignal: null })),
  'a signal by number': ({ spawn }) => story(spawn('cat'), (child) => child.kill(2)),
  'a signal that ends nothing': ({ spawn }) => story(spawn('cat'), (child) => (child.kill('SIGWINCH'), child.stdin.end('alive'))),
  'inherited output': ({ spawn }) => story(spawn('true', { stdio: ['inherit', 'inherit', 'overlapped'] })),
  'bad arguments': ({ spawn }) =>
    Promise.all([[''], ['echo', 'a'], ['echo', ['a\0']], ['echo', { env: { A: '\0' } }], ['echo', { killSignal: 'q' }], ['echo', { shell: 1 }], ['echo', { detached: 'no' }], ['echo', { timeout: -1 }], ['echo', { uid: '0' }], ['echo', { signal: 1 }]].map(
      (args) => Promise.resolve().then(() => spawn(...args)).catch((error) => error.code),
    )),
  'what exec says of a failure': async ({ exec }) => {
    const result = promisify(exec)('exit 3', { shell: undefined })
    const { cmd, message, killed } = await result.catch((error) => error)
    return [cmd, message, killed, result.child.exitCode]
  },
  'too much output': ({ execFile }) => promisify(execFile)('yes', { maxBuffer: 6 }).catch(({ code, stdout }) => ({ code, stdout })),
}

for (const [name, run] of Object.entries(cases)) {
  test(name, { skip: process.platform === 'win32' }, async () => assert.deepEqual(await run(session.childProcess), await run(real)))
}

test('bwrap is not found, and closing a session ends its processes', async () => {
  const other = await open({ shell: true })
  assert.equal(other.childProcess.spawnSync('bwrap').error.code, 'ENOENT')
  const closed = once(other.childProcess.spawn('sh', ['-c', 'while :; do :; done']), 'close')
  await other.close()
  assert.deepEqual(await closed, [null, 'SIGKILL'])
})
