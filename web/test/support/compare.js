// Runs one scenario on the real node:fs and on ours, and compares all that it notes.
import assert from 'node:assert/strict'
import real from 'node:fs'
import { test } from 'node:test'
import { open } from 'vfsmirror'
import { tempDir } from './temp.js'

process.umask(0o022)

function plain(value) {
  if (value instanceof Error) {
    const { name, code, errno, syscall, path, dest } = value
    return { name, code, errno, syscall, path, dest, message: errno < 0 ? value.message : undefined }
  }
  if (value instanceof Uint8Array) return { buffer: Buffer.isBuffer(value), hex: Buffer.from(value).toString('hex') }
  if (Array.isArray(value)) return value.map(plain)
  if (typeof value?.isFile === 'function') {
    const kind = [value.isFile(), value.isDirectory(), value.isSymbolicLink()]
    if ('name' in value) return { kind, name: plain(value.name), parentPath: value.parentPath }
    return { kind, mode: value.mode, ...(kind[1] ? {} : { size: value.size, nlink: value.nlink }) }
  }
  return value && typeof value === 'object' ? Object.fromEntries(Object.entries(value).map(([key, v]) => [key, plain(v)])) : value
}

async function record(fs, dir, scenario) {
  const notes = []
  const note = (...values) => void notes.push(plain(values))
  const attempt = async (call) => {
    try {
      note(String(call), await call())
    } catch (error) {
      note(String(call), 'threw', error)
    }
  }
  const { mkdir, writeFile, symlink } = fs.promises
  await mkdir(`${dir}/d/sub`, { recursive: true })
  await writeFile(`${dir}/f`, '0123456789')
  await writeFile(`${dir}/d/g`, 'gg')
  await symlink('f', `${dir}/link`)
  await symlink('nowhere', `${dir}/dangling`)
  await symlink('loop', `${dir}/loop`)
  await scenario({ fs, at: (name) => `${dir}/${name}`, note, attempt })
  return notes
}

/** The scenario starts in a directory with f, d/g, d/sub/, link, dangling and loop. */
export function compare(name, scenario, start = open) {
  test(name, { skip: process.platform !== 'linux' && 'the oracle is Node on Linux' }, async (t) => {
    const dir = tempDir(t)
    const session = await start()
    t.after(() => session.close())
    const want = await record(real, dir, scenario)
    const got = await record(session.fs, dir, scenario)
    assert.notEqual(want.length, 0)
    const different = want.flatMap((note, i) => (JSON.stringify(note, text) === JSON.stringify(got[i], text) ? [] : [i]))
    assert.deepEqual(different.map((i) => got[i]), different.map((i) => want[i]))
    assert.equal(got.length, want.length)
  })
}

const text = (_, value) => (typeof value === 'bigint' ? `${value}n` : value)
