import fs from 'node:fs'
import os from 'node:os'

export function tempDir(t) {
  const dir = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/vfsmirror-`))
  t.after(() => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 3 }))
  return dir
}
