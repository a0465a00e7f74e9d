import { badValue } from '../checks.js'
import { notProvided } from '../errors.js'
import { internals } from '../installed.js'
import { open, type OpenOptions, type Session } from '../session.js'
import { Owner } from './owner.js'
import { names, pack, type WorkerNews } from './protocol.js'

const tell = (news: WorkerNews) => postMessage(news)

/**
 * Makes this Worker one that `connect` can start. The function gets the options of `connect`, and
 * opens the session: it may add options such as `commands` and `images`, and may use the session too.
 */
export function serve(opener: (options: OpenOptions & { name: string }) => Promise<Session> = open): void {
  if (!('DedicatedWorkerGlobalScope' in globalThis)) throw notProvided('serve outside a dedicated Worker')
  let owner: Owner | undefined

  async function start(options: OpenOptions & { name: string }) {
    const requests = new BroadcastChannel(names.requests(options.name)) // well before any tab is told to use it
    const session = await opener(options)
    const tree = internals.get(session)?.tree
    if (!tree || session.roots.length === 0) throw badValue('opener', 'must resolve to the session that has the name', session)
    owner = new Owner(session, tree, options, requests)
    tree.engine.onEnd(() => void owner?.leave().then(() => tell({ vfsmirror: 'ended' })))
    tell({ vfsmirror: 'open' })
  }

  async function stop() {
    const leaving = owner
    owner = undefined
    await leaving?.leave()
    await leaving?.session.close()
    tell({ vfsmirror: 'ended' })
  }

  const fail = (error: unknown) => tell({ vfsmirror: 'failed', error: pack(error instanceof Error ? error : new Error(String(error))) })
  addEventListener('message', ({ data }) => {
    if (data?.vfsmirror === 'open') start(data.options).catch(fail)
    if (data?.vfsmirror === 'close') stop().catch(fail)
  })
  tell({ vfsmirror: 'listening' })
}
