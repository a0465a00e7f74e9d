// The file tree and the editor.
import { byId, call, element, on, showProblem, shown } from './common.js'

const editor = byId<HTMLTextAreaElement>('editor')
const form = byId<HTMLFormElement>('create')
const nameInput = form.elements[0] as HTMLInputElement
const expanded = new Set(['/workspace', '/workspace/src'])
let current = ''
let edits = 0

async function showTree() {
  const rows = await call('tree', expanded)
  const focused = document.activeElement?.closest<HTMLElement>('#tree button')?.title
  const buttons = rows.map(({ path, depth, isDirectory, note = '', disabled = false }) => {
    const button = element('button', '', shown(path.slice(path.lastIndexOf('/') + 1)), element('small', '', shown(note)))
    button.style.setProperty('--depth', String(depth))
    return Object.assign(button, {
      disabled,
      title: shown(path),
      ariaCurrent: String(path === current),
      ariaExpanded: isDirectory ? String(expanded.has(path)) : null,
      onclick: () => (isDirectory ? (expanded.delete(path) || expanded.add(path), showTree()) : openFile(path)),
    })
  })
  byId('tree').replaceChildren(...buttons)
  buttons.find(({ title }) => title === focused)?.focus()
}

async function showFile() {
  const [path, editsBefore] = [current, edits]
  const file = path ? await call('read', path) : { refusal: 'Pick a file, or make a new one.' }
  if (path !== current || edits !== editsBefore) return // what was read is out of date
  const { text = '', refusal = '' } = file as { text?: string; refusal?: string }
  if (editor.value !== text) editor.value = text
  Object.assign(editor, { placeholder: refusal, disabled: refusal !== '' })
}

export async function openFile(path: string): Promise<void> {
  localStorage.setItem('open', (current = path))
  editor.disabled = true // until it holds this file's text
  for (let end = 0; (end = path.indexOf('/', end + 1)) > 0; ) expanded.add(path.slice(0, end))
  byId('path').textContent = shown(path) || 'No file is open'
  byId('delete').hidden = !path
  await Promise.all([showFile(), showTree()])
}

editor.oninput = () => (edits++, call('write', current, editor.value))

byId('delete').onclick = async () => {
  if (confirm(`Delete ${shown(current)}?`)) await call('remove', current).finally(() => openFile(''))
}

byId('new').onclick = () => ((form.hidden = false), nameInput.focus())
nameInput.onblur = () => (form.hidden = true)
nameInput.addEventListener('keydown', ({ key }) => key === 'Escape' && nameInput.blur())

form.onsubmit = async (event) => {
  event.preventDefault()
  await openFile(await call('create', nameInput.value))
  showProblem()
  form.reset()
  editor.focus()
}

on('events', (events) => {
  if (events.some(({ type }) => type === 'rename')) void showTree()
  void showFile()
})
