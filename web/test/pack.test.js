import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { test } from 'node:test'
import { tempDir } from './support/temp.js'

const program = `
  import { open, type Session } from 'vfsmirror'
  import { alias } from 'vfsmirror/alias'
  const session: Session = await open({ file: 'session', shell: true })
  await session.fs.promises.appendFile('/log', session.created ? 'new ' : 'resumed ')
  const text: string = session.fs.readFileSync('/log', 'utf8')
  session.childProcess.execFile('wc', ['-w', '/log'], (_error, stdout) => {
    console.log(text + stdout.trim(), 'node:fs' in alias)
    void session.close()
  })`

test('the packed tarball installs, type-checks and runs outside the checkout', (t) => {
  const cwd = tempDir(t)
  const web = `${import.meta.dirname}/..`
  const run = (command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] })
  const tarball = run('npm', 'pack', '--silent', '--ignore-scripts', web).trim()
  fs.writeFileSync(`${cwd}/package.json`, '{"type":"module"}')
  fs.writeFileSync(`${cwd}/main.ts`, program)
  run('npm', 'install', '--silent', '--prefer-offline', '--no-audit', `./${tarball}`)
  run(process.execPath, `${web}/node_modules/typescript/bin/tsc`, '--strict', '--module', 'nodenext', '--target', 'es2022', '--skipLibCheck', 'main.ts')
  assert.equal(run(process.execPath, 'main.js'), 'new 1 /log true\n')
  assert.equal(run(process.execPath, 'main.js'), 'new resumed 2 /log true\n')
})
