import assert from 'node:assert/strict'
import { test } from 'node:test'
import nodeUrl from 'node:url'
import { install, open } from 'vfsmirror'
import * as childProcess from 'vfsmirror/node/child_process'
import * as fs from 'vfsmirror/node/fs'
import * as promises from 'vfsmirror/node/fs/promises'
import * as url from 'vfsmirror/node/url'

test('each function of a module is also a named export', () => {
  for (const module of [fs, promises, childProcess, url]) {
    assert.deepEqual(Object.keys(module.default).filter((name) => !name.endsWith('_OK') && module[name] !== module.default[name]), [])
  }
})

test('the modules follow the installed session', async () => {
  assert.throws(() => fs.readdirSync('/'), { code: 'ERR_NO_SESSION' })
  for (const name of ['first', 'second']) {
    const session = await open()
    install(session)
    await promises.mkdir(name)
    assert.deepEqual(session.fs.readdirSync('/'), [name])
    await session.close()
  }
})

test('file URLs agree with Node', { skip: process.platform === 'win32' }, () => {
  for (const path of ['/', '/a b/é#?%.txt', '/dir/', '/a/../b\n']) {
    const href = nodeUrl.pathToFileURL(path).href
    assert.equal(url.pathToFileURL(path).href, href)
    assert.equal(url.fileURLToPath(href), nodeUrl.fileURLToPath(href))
  }
})

test('what is not provided says so', async () => {
  for (const [module, name] of Object.entries({ vm: 'Script', net: 'Socket', worker_threads: 'Worker', sqlite: 'DatabaseSync' })) {
    const Missing = (await import(`vfsmirror/node/${module}`))[name]
    assert.throws(() => new Missing(), { code: 'ERR_NOT_PROVIDED', message: new RegExp(`node:${module}`) })
  }
})
