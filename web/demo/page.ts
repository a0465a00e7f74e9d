import { byId, call, element, on, showProblem, shown } from './common.js'
import { openFile } from './files.js'
import './terminal.js'

const [saved, feed] = [byId('saved'), byId('events')]
const persistent = navigator.storage.persist()

function showState(state: 'saved' | 'saving' | 'failed', text: string) {
  saved.dataset.state = state
  saved.textContent = text
}

on('status', async ({ saving, error, bytes }) => {
  if (error || saved.dataset.state === 'failed') showProblem(error && `Changes are only in memory for now: ${error}`)
  if (error) showState('failed', 'Not saved')
  else showState(saving ? 'saving' : 'saved', saving ? 'Saving…' : 'Saved')
  const kept = (await persistent) ? 'persistent' : 'the browser may clear it when space is short'
  byId('storage').textContent = `${Math.ceil(bytes / 1024).toLocaleString()} KiB in OPFS · ${kept}`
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

try {
  await call('start')
  await openFile(localStorage.getItem('open') ?? '/workspace/README.md')
  document.querySelector('main')!.inert = false
  onbeforeunload = (event) => void (saved.dataset.state !== 'saved' && event.preventDefault())
} catch (error) {
  showState('failed', 'Not open')
  showProblem((error as Error).message)
}
