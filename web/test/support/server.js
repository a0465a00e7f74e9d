import { spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import readline from 'node:readline'
import { mirrorctl, mirrorctlPath } from './mirrorctl.js'

/** A repository with the template "starter", and servers on it. */
export function repository() {
  const dir = fs.mkdtempSync(`${os.tmpdir()}/vfsmirror-serve-`)
  const repo = `${dir}/repo`
  const stops = []
  mirrorctl('sh', `${dir}/starter.db`, '-c', String.raw`mkdir /app; printf 'echo one\r\necho two\r\n' >/app/run.sh`)
  mirrorctl('publish', `${dir}/starter.db`, repo, 'starter')

  async function serve(...flags) {
    const args = ['serve', repo, '--json', '--listen', '127.0.0.1:0', '--dir', `${dir}/server${stops.length}`, '--token-file', `${dir}/token`, ...flags]
    const child = spawn(mirrorctlPath(), args, { stdio: ['ignore', 'pipe', 'pipe'] })
    let log = ''
    child.stderr.on('data', (data) => (log += data))
    const ended = once(child, 'close')
    const stop = () => (child.kill(), ended)
    stops.push(stop)
    for await (const line of readline.createInterface(child.stdout)) {
      return { address: { url: JSON.parse(line).url, token: fs.readFileSync(`${dir}/token`, 'utf8') }, stop }
    }
    await ended
    throw new Error(`mirrorctl serve did not start: ${log}`)
  }

  async function close() {
    await Promise.all(stops.map((stop) => stop()))
    fs.rmSync(dir, { recursive: true, force: true })
  }
  return { dir, repo, serve, close }
}
