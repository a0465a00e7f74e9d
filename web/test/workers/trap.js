// A Worker for connect that hangs for good at one point of a change to /trap, which it tells the tabs, or fails there.
import { open, serve } from 'vfsmirror'

const point = location.search.slice(1)
const channel = new BroadcastChannel('trap')

serve(async (options) => {
  const commands = { hello: ({ stdout }) => void stdout.write('from the Worker\n'), quit: () => session.close() }
  const session = await open({ ...options, commands })
  const { flush } = session
  const { prototype } = self.FileSystemSyncAccessHandle
  const { write, flush: flushFile } = prototype
  let armed = false
  function hang() {
    channel.postMessage('trapped')
    for (;;);
  }
  prototype.write = function (data, at) {
    armed ||= new TextDecoder().decode(data).includes('spring the trap')
    if (armed && point === 'before-flush') hang()
    if (armed && point === 'failure') throw new DOMException('the disk has gone', 'UnknownError')
    return write.call(this, data, at)
  }
  prototype.flush = function () {
    flushFile.call(this)
    if (armed && point === 'after-flush') hang()
  }
  session.flush = () => flush().then(() => channel.postMessage('flushed'))
  return session
})
