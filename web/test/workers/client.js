// Runs in a page.
import { connect as connectTo, Server } from 'vfsmirror/client'
import { connect } from 'vfsmirror/connect'

export async function turn(address) {
  const server = new Server(address)
  await server.create('page', { template: 'starter' })
  const { fs, exec, snapshots, close } = await connectTo(await server.grant('page', { mode: 'workspace-write', workspace: '/app' }))
  await snapshots.create('before')
  const events = fs.watch('/app')
  const first = events.next()
  await fs.writeFile('/app/run.sh', 'echo edited')
  const seen = (await first).value.filename
  const { stdout } = await exec('bash run.sh | tee out', { cwd: '/app' })
  const streamed = await new Response(fs.readStream('/app/out', { start: 2 })).text()
  const changed = (await snapshots.diff('before', { paths: ['/app'] })).map(({ kind, path }) => `${kind} ${path}`)
  const denied = await fs.writeFile('/outside', '').catch(({ code }) => code)
  await snapshots.restore('before')
  const after = [await fs.readdir('/app'), await fs.readFile('/app/run.sh', 'utf8')]
  await close()
  return { seen, stdout, streamed, changed, denied, after }
}

/** The second store stands for the first after the browser has cleared it. */
export async function keep(address) {
  const first = await connect({ name: 'first' })
  await first.fs.writeFile('/note', 'kept')
  const pushed = await first.push(address)
  const second = await connect({ name: 'second' })
  await second.pull(address)
  const pulled = await second.fs.readFile('/note', 'utf8')
  await second.fs.writeFile('/note', 'second')
  await second.push(address)
  await first.fs.writeFile('/note', 'first')
  const { code, paths } = await first.push(address).catch((error) => error)
  await Promise.all([first.close(), second.close()])
  return { pushed, pulled, code, paths }
}
