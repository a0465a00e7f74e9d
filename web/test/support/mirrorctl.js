import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'

let built

/** Builds it once for each process. */
export function mirrorctlPath() {
  if (built) return built
  const dir = fs.mkdtempSync(`${os.tmpdir()}/vfsmirror-bin-`)
  process.on('exit', () => fs.rmSync(dir, { recursive: true, force: true }))
  execFileSync('go', ['build', '-trimpath', '-buildvcs=false', '-o', `${dir}/`, '../../../cmd/mirrorctl'], { cwd: import.meta.dirname, env: { ...process.env, CGO_ENABLED: '0' } })
  built = `${dir}/mirrorctl`
  return built
}

/** Returns what it prints, or throws its complaint. */
export const mirrorctl = (...args) => execFileSync(mirrorctlPath(), args, { encoding: 'utf8', stdio: 'pipe' })
