import { connect, type Connection, type RemoteRecord } from 'vfsmirror/connect'
import { byId, coalesced, codeOf, element, showProblem, shown, workspace } from './common.js'
import { Editor } from './editor.js'
import { showSnapshots } from './snapshots.js'
import { Shell } from './terminal.js'
import { Tree } from './tree.js'

const name = 'demo'
const longestFeed = 200
const saved = byId('saved')

let persistent = false
void navigator.storage?.persist().then((granted) => (persistent = granted)) // it may wait for the user's answer

function showState(state: 'saved' | 'saving' | 'failed', text: string) {
  saved.dataset.state = state
  saved.textContent = text
}

async function start(session: Connection): Promise<void> {
  let storeError: Error | undefined
  const editor = new Editor(session.fs, showSaving)
  const tree = new Tree(session.fs, editor)

  let openPath = sessionStorage.getItem('open') ?? `${workspace}/README.md`
  function showSaving() {
    const { hasUnsavedText = false, trouble, path = '' } = editor.document ?? {}
    if (storeError || (hasUnsavedText && trouble)) showState('failed', 'Not saved')
    else if (hasUnsavedText) showState('saving', 'Saving…')
    else showState('saved', 'Saved')
    if (path === openPath) return
    openPath = path
    sessionStorage.setItem('open', path)
    void tree.show()
  }

  const showStatus = coalesced(async () => {
    const { lastError, storeBytes, pendingBytes } = await session.status()
    if (lastError?.message !== storeError?.message) showProblem(lastError && `Changes are only in memory for now: ${lastError.message}`)
    storeError = lastError
    showSaving()
    Object.assign(byId('storage'), {
      textContent: `${Math.ceil(storeBytes / 1024).toLocaleString()} KiB in OPFS, ${persistent ? 'persistent' : 'not persistent'}`,
      title: persistent ? '' : 'The browser did not grant persistent storage, so it may clear these files when space is short.',
    })
    if (pendingBytes > 0) await new Promise((resolve) => setTimeout(resolve, 200)).then(() => void showStatus())
  })

  const records: RemoteRecord[] = []
  function showRecords() {
    const all = records.splice(0)
    const feed = byId('events')
    for (const record of all.slice(-longestFeed)) {
      if (record.kind === 'overflow' || (record.moved && !record.from)) continue
      const kind = record.moved ? 'move' : record.kind
      feed.prepend(element('li', kind, element('b', '', kind), shown(record.path)))
    }
    while (feed.children.length > longestFeed) feed.lastChild?.remove()
    editor.document?.noticed(all)
    if (all.some((record) => record.kind === 'overflow' || record.entryChanged)) void tree.show()
    void showStatus()
  }

  async function follow() {
    for await (const record of session.records()) {
      if (records.length === 0) setTimeout(showRecords, 30)
      records.push(record)
    }
  }

  void follow()
  await Promise.all([tree.open(openPath), showStatus(), showSnapshots(session, async () => editor.document?.sync())])
  void new Shell(session).run()
  byId('export').onclick = () => download(session)
  byId<HTMLButtonElement>('export').disabled = false
  document.querySelector('main')!.inert = false
  onbeforeunload = (event) => void ((storeError || editor.document?.hasUnsavedText) && event.preventDefault())
}

async function download(session: Connection) {
  const href = URL.createObjectURL(await new Response(session.exportTarStream()).blob())
  Object.assign(document.createElement('a'), { href, download: 'session.tar' }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

async function startAfresh() {
  if (!confirm('Delete all the files of this demo?')) return
  const { remove } = await import('vfsmirror')
  await remove({ name })
  location.reload()
}

onunhandledrejection = ({ reason }) => showProblem(reason.message)

try {
  await start(await connect({ name, shell: true, worker: () => new Worker('worker.js', { type: 'module' }) }))
} catch (error) {
  showState('failed', 'Not open')
  if (codeOf(error) === 'ERR_STORE_DAMAGED') showProblem((error as Error).message, 'Delete it and start afresh', startAfresh)
  else showProblem((error as Error).message)
}
