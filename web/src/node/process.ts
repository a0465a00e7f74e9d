// The package `process`, with what programs for Node look for in it.
import { Writable } from 'readable-stream'
import { notProvided } from '../errors.js'
import { chdir, cwd, umask } from '../fs/cwd.js'
import { installed, installedTree } from '../installed.js'
import { browserProcess } from '../stream-ticks.js'

const node = '20.16.0' // the oldest that this package runs on

function consoleStream(fd: number, print: (text: string) => void) {
  const decoder = new TextDecoder()
  function write(chunk: Uint8Array, _encoding: string, done: () => void) {
    print(decoder.decode(chunk, { stream: true }).replace(/\n$/, ''))
    done()
  }
  return Object.assign(new Writable({ write }), { fd, isTTY: false })
}

const nanoseconds = () => BigInt(Math.round(performance.now() * 1e6))

function hrtime([seconds, fraction] = [0, 0]): [number, number] {
  const elapsed = nanoseconds() - BigInt(seconds) * 1_000_000_000n - BigInt(fraction)
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)]
}

export default Object.assign(browserProcess, {
  browser: false, // or programs such as TypeScript leave the file system alone
  platform: 'linux',
  arch: 'wasm32',
  version: `v${node}`,
  versions: { node },
  pid: 1,
  execArgv: [],
  stdout: consoleStream(1, (text) => console.log(text)),
  stderr: consoleStream(2, (text) => console.error(text)),
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  uptime: () => performance.now() / 1000,
  emitWarning: (warning: unknown) => console.warn(warning),
  chdir: (directory: string) => chdir(installed().tree, directory),

  // Modules ask for these two as they load, which may be before there is a session.
  cwd() {
    const tree = installedTree()
    return tree ? cwd(tree) : '/'
  },
  umask: (mask?: unknown) => (mask === undefined ? (installedTree()?.umask ?? 0o022) : umask(installed().tree, mask)),

  exit(code?: number): never {
    throw notProvided(`process.exit, which was called with ${code}`)
  },
})
