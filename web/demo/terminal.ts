import { byId, call, element, on, shown, visible } from './common.js'

const [output, screen, stop] = ['output', 'screen', 'stop'].map((id) => byId(id))
const input = byId<HTMLInputElement>('command')
const history: string[] = []
let recalled = 0
let cwd = '/workspace'

const help = `This is bash with the usual tools: ls, cat, grep, sed, find, diff, tar and more.
Each line gets a new shell, so only the directory carries over. The mode above
decides what it may write. Up and down recall lines; clear empties the screen.
`

const prompt = () => `${shown(cwd)} $`

function print(kind: string, text: string) {
  if (text) output.append(element('span', kind, visible(text)))
  while (output.childNodes.length > 1000) output.firstChild?.remove()
  screen.scrollTop = screen.scrollHeight
}

function setRunning(running: boolean) {
  stop.hidden = !running
  byId('cwd').textContent = running ? '' : prompt()
  screen.scrollTop = screen.scrollHeight
}

byId('prompt').onsubmit = async (event) => {
  event.preventDefault()
  const line = input.value
  if (!stop.hidden || !line.trim()) return
  recalled = history.push(line)
  input.value = input.placeholder = ''
  if (line.trim() === 'clear') return output.replaceChildren()
  print('typed', `${prompt()} ${line}\n`)
  if (line.trim() === 'help') return print('note', help)
  setRunning(true)
  try {
    const result = await call('run', line, document.querySelector<HTMLInputElement>('#modes :checked')!.value, cwd)
    cwd = result.cwd
    if (!output.lastChild?.textContent?.endsWith('\n')) print('note', '\n')
    print('note', result.status && `${result.status}\n`)
  } finally {
    setRunning(false)
  }
}

input.onkeydown = (event) => {
  if (event.ctrlKey && event.key === 'c' && !stop.hidden) void call('stop')
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key]
  if (!step) return
  event.preventDefault()
  recalled = Math.min(Math.max(recalled + step, 0), history.length)
  input.value = history[recalled] ?? ''
}

stop.onclick = () => call('stop')
screen.onclick = () => void (getSelection()?.isCollapsed && input.focus())
on('output', ({ kind, text }) => print(kind, text))
setRunning(false)
