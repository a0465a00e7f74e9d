import { byId, call, element, on, showProblem, shown } from './common.js'
import { openFile } from './files.js'
import './terminal.js'

const [saved, feed] = [byId('saved'), byId('events')]
let persistent = false
void navigator.storage?.persist().then((granted) => (persistent = granted)) // it may wait for the user's answer

function showState(state: 'saved' | 'saving' | 'failed', text: string) {
  saved.dataset.state = state
  saved.textContent = text
}

on('status', ({ saving, error, bytes }) => {
  if (error || saved.dataset.state === 'failed') showProblem(error && `Changes are only in memory for now: ${error}`)
  if (error) showState('failed', 'Not saved')
  else showState(saving ? 'saving' : 'saved', saving ? 'Saving…' : 'Saved')
  Object.assign(byId('storage'), {
    textContent: `${Math.ceil(bytes / 1024).toLocaleString()} KiB in OPFS, ${persistent ? 'persistent' : 'not persistent'}`,
    title: persistent ? '' : 'The browser did not grant persistent storage, so it may clear these files when space is short.',
  })
})

on('events', (events) => {
  for (const { type, path } of events) feed.prepend(element('li', type, element('b', '', type), shown(path)))
  while (feed.children.length > 200) feed.lastChild?.remove()
})

byId('editor').addEventListener('input', () => saved.dataset.state === 'saved' && showState('saving', 'Saving…'))

byId('export').onclick = async () => {
  const href = URL.createObjectURL(new Blob([(await call('exportTar')) as BlobPart]))
  Object.assign(document.createElement('a'), { href, download: 'session.tar' }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

onunhandledrejection = ({ reason }) => showProblem(reason.message)

async function startAfresh() {
  if (confirm('Delete all the files of this demo?')) await call('forget').then(() => location.reload())
}

/** Resolves once no other tab has the session. */
async function start(): Promise<void> {
  for (;;) {
    try {
      return await call('start')
    } catch (error) {
      if ((error as { code?: string }).code !== 'ERR_STORE_IN_USE') throw error
      if (saved.textContent !== 'Waiting…') showProblem(`${(error as Error).message}. Close it, and this tab takes over.`)
      showState('saving', 'Waiting…')
    }
  }
}

try {
  await start()
  showProblem()
  await openFile(localStorage.getItem('open') ?? '/workspace/README.md')
  document.querySelector('main')!.inert = byId<HTMLButtonElement>('export').disabled = false
  onbeforeunload = (event) => void (saved.dataset.state !== 'saved' && event.preventDefault())
} catch (error) {
  const { code, message } = error as Error & { code?: string }
  showState('failed', 'Not open')
  if (code === 'ERR_STORE_DAMAGED') showProblem(message, 'Delete it and start afresh', startAfresh)
  else showProblem(message)
}
