import assert from 'node:assert/strict'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { test } from 'node:test'
import git from 'isomorphic-git'
import { opened } from './support/sessions.js'

async function shellWith(t, commands) {
  const session = await opened(t, { shell: true, commands })
  session.fs.mkdirSync('/work')
  const run = (script, grants = []) => new Promise((resolve) => {
    const [file, ...args] = [...grants, 'bash', '-c', script]
    session.childProcess.execFile(file, args, { cwd: '/work', maxBuffer: Infinity }, (error, stdout, stderr) => resolve([error?.code ?? 0, stdout, stderr]))
  })
  return { ...session, run }
}

const confined = ['landlock-run', '--ro', '/', '--rw', '/work', '--rw', '/tmp', '--']

test('a function is a command like any other', async (t) => {
  const { run } = await shellWith(t, {
    upper: async ({ stdin, stdout }) => void stdout.write((await text(stdin)).toUpperCase()),
    copy: ({ stdin, stdout }) => pipeline(stdin, stdout),
    show({ args, cwd, env, fs, stdout, stderr }) {
      fs.writeFileSync('made', '')
      stdout.write(`${args.join('|')} ${cwd} ${env.A} ${fs.statSync('made').mode.toString(8)}\n`)
      stderr.write('note\n')
      return 3
    },
    fail: () => Promise.reject(new Error('no way')),
    async flood({ stdout, signal }) {
      while (!signal.aborted) await new Promise((resolve) => stdout.write('y\n', resolve))
    },
  })
  assert.deepEqual(await run('echo a b | upper | cat >out; cat out; command -v upper >/dev/null'), [0, 'A B\n', ''])
  assert.deepEqual(await run('seq 100000 | copy | tail -n 1'), [0, '100000\n', ''])
  assert.deepEqual(await run('mkdir d; cd d; umask 077; A=x=y show "a b" c'), [3, 'a b|c /work/d x=y 100600\n', 'note\n'])
  assert.deepEqual(await run('fail || echo $?'), [0, '1\n', 'fail: no way\n'])
  assert.deepEqual(await run('flood | head -n 1'), [0, 'y\n', ''])
})

test("a command's fs is under the guard, and has no other's descriptors", async (t) => {
  const { run, fs } = await shellWith(t, {
    put: ({ args: [target], fs }) => fs.promises.writeFile(/^\d+$/.test(target) ? Number(target) : target, 'new'),
  })
  fs.writeFileSync('/outside', 'old')
  fs.symlinkSync('/outside', '/work/link')
  assert.deepEqual(await run('put f && put /tmp/f && cat f /tmp/f', confined), [0, 'newnew', ''])
  for (const target of ['/outside', '../outside', 'link']) {
    assert.deepEqual(await run(`put ${target}`, confined), [1, '', `put: EACCES: permission denied, open '${target}'\n`])
  }
  assert.match((await run(`put ${fs.openSync('/outside', 'r+')}`, confined))[2], /EBADF/)
  assert.equal(fs.readFileSync('/outside', 'utf8'), 'old')
})

test('a command that is killed is told so, and loses its fs', async (t) => {
  let started
  const running = new Promise((resolve) => (started = resolve))
  const { childProcess } = await shellWith(t, { hang: (process) => new Promise(() => started(process)) })
  const child = childProcess.spawn('hang')
  const { fs, signal } = await running
  const ended = Promise.all([once(child, 'close'), once(signal, 'abort')])
  child.kill()
  assert.throws(() => fs.mkdirSync('/late'), { code: 'ERR_SESSION_CLOSED' })
  assert.deepEqual((await ended)[0], [null, 'SIGTERM'])
})

test('git can be isomorphic-git', async (t) => {
  const author = { name: 'test', email: 'test@example.invalid' }
  const { run } = await shellWith(t, {
    async git({ args: [verb, operand], cwd: dir, fs, stdout }) {
      if (verb === 'log') stdout.write((await git.log({ fs, dir })).map(({ commit }) => commit.message).join(''))
      else await git[verb]({ fs, dir, filepath: operand, message: operand, author })
    },
  })
  assert.deepEqual(await run('git init && echo a >f && git add f && git commit first && git log', confined), [0, 'first\n', ''])
  assert.match((await run('cd /; git init', confined))[2], /^git: EACCES/)
  for (const commands of [{ 'a/b'() {} }, { 'landlock-run'() {} }, { git }]) await assert.rejects(opened(t, { shell: true, commands }), TypeError)
})
