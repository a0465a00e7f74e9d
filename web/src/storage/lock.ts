// The lock on a session's file under Node, which has no flock. A lock file would outlive a kill, so
// every part of this one is something that the kernel takes back with the process:
//
//   - flock(2) on the file, which is what a program in another language or container takes too.
//     macOS takes it while it opens the file. On Linux, flock(1) takes it on a copy of our descriptor.
//   - a name, which needs no other program: an abstract socket on Linux, and a pipe on Windows.
import { codeOf, coded } from '../errors.js'
import { builtin } from '../platform.js'

const O_EXLOCK = 0x20 // of macOS; Node has no name for it
const socketNameSize = 108

/** What to open the file with. */
export const lockFlags = () => (process.platform === 'darwin' ? O_EXLOCK | builtin!('node:fs').constants.O_NONBLOCK : 0)

/** Fails with EAGAIN or EADDRINUSE if the file is in use. To unlock, close the file and call the result. */
export async function lock(fd: number, readOnly: boolean): Promise<() => void> {
  if (process.platform === 'darwin') return () => {}
  const { dev, ino } = builtin!('node:fs').fstatSync(fd, { bigint: true })
  const name = `vfsmirror-${dev}-${ino}`
  if (process.platform === 'win32') return occupy(`\\\\.\\pipe\\${name}`)

  const releases = [await occupy(padded(name))]
  const unlock = () => releases.forEach((release) => release())
  try {
    // Release 0.1.0 holds only the short name, where Node does not pad it.
    if (await padsNames()) refuseIfListed(name)
    else releases.push(await occupy(`\0${name}`))
    flock(fd, readOnly)
    return unlock
  } catch (error) {
    unlock()
    throw error
  }
}

/** Node 20 fills up an abstract name with zeros and later ones do not, so only a full one is the same to all. */
const padded = (name: string) => `\0${name}`.padEnd(socketNameSize, '\0')

async function padsNames(): Promise<boolean> {
  const name = `vfsmirror-${crypto.randomUUID()}`
  const release = await occupy(padded(name))
  try {
    const releaseShort = await occupy(`\0${name}`)
    releaseShort()
    return false
  } catch (error) {
    if (codeOf(error) !== 'EADDRINUSE') throw error
    return true
  } finally {
    release()
  }
}

/** Listens at a name, and serves nothing there. */
async function occupy(path: string): Promise<() => void> {
  const server = builtin!('node:net').createServer((socket) => socket.destroy()).unref()
  await new Promise<void>((resolve, reject) => server.on('error', reject).listen({ path, exclusive: true }, resolve))
  return () => server.close()
}

function refuseIfListed(name: string): void {
  const fs = builtin!('node:fs')
  const sockets = fs.existsSync('/proc/net/unix') ? fs.readFileSync('/proc/net/unix', 'latin1') : ''
  if (sockets.includes(` @${name}\n`)) throw coded('EADDRINUSE', `the socket ${name} is in use`)
}

/** The lock belongs to the open file, so it stays when the program has ended. Without the program, the name must do. */
function flock(fd: number, shared: boolean): void {
  if (process.permission?.has('child') === false) return
  const { status, stderr } = builtin!('node:child_process').spawnSync('flock', ['-n', shared ? '-s' : '-x', '3'], {
    stdio: ['ignore', 'ignore', 'pipe', fd],
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
  })
  if (status === 1 && stderr.length === 0) throw coded('EAGAIN', 'the file is locked')
}
