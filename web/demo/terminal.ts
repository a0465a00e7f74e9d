// The terminal. Each line gets a new shell, which tells the page its last directory.
import { FitAddon } from '@xterm/addon-fit'
import { Terminal } from '@xterm/xterm'
import type { Connection, ExecOptions } from 'vfsmirror/connect'
import { Readline } from 'xterm-readline'
import { asCommand, byId, codeOf, shown, visible, workspace } from './common.js'

const help = `This is bash with the usual tools: ls, cat, grep, sed, find, diff, tar and more.
Each line gets a new shell, so only the directory carries over. The mode above
decides what it may write. Up and down recall lines; clear empties the screen.
`

const colors = { accent: 94, bad: 91, faint: 90 }
const colored = (color: keyof typeof colors, text: string) => `\x1b[${colors[color]}m${text}\x1b[0m`
const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`

/** The number of the escape sequence that names a directory. */
const reportsDirectory = 7777

export class Shell {
  readonly #screen = new Terminal({
    convertEol: true, cursorBlink: true, fontSize: 13, fontFamily: 'ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace',
    theme: { background: '#171b24', foreground: '#dde2ec', brightBlue: '#82a7ff', brightRed: '#ff8b94', brightBlack: '#8b95a8' },
  })

  readonly #readline = new Readline()
  readonly #typedAhead: string[] = []
  #edit: (keys: string) => void = () => {}
  #isPrompting = false
  #running?: AbortController
  #cwd = workspace
  #secret = '' // so that no output can pass for the shell's word

  constructor(readonly session: Connection) {
    const screen = this.#screen
    const fit = new FitAddon()
    screen.loadAddon(fit)
    screen.open(byId('screen'))
    new ResizeObserver(() => fit.fit()).observe(byId('screen'))
    fit.fit()
    // Readline drops the keys that come between prompts, and the rest of such a line must never run alone.
    const onData = (edit: (keys: string) => void) => {
      this.#edit = edit
      return screen.onData((keys) => this.#press(keys))
    }
    this.#readline.activate(Object.create(screen, { onData: { value: onData } }))
    screen.parser.registerOscHandler(reportsDirectory, (data) => this.#moveTo(data))
    byId('stop').onclick = () => this.#press('\x03')
  }

  #press(keys: string): void {
    if (keys === '\x03' && this.#running) {
      this.#typedAhead.length = 0
      this.#running.abort()
    } else if (!this.#isPrompting) {
      if (!keys.startsWith('\x1b')) this.#typedAhead.push(keys) // which may be the terminal's answer to a command
    } else {
      this.#isPrompting = keys !== '\r'
      this.#edit(keys.length > 1 ? keys.replaceAll('\t', ' ') : keys)
    }
  }

  #moveTo(data: string): boolean {
    const [secret, hex] = data.split(';')
    const bytes = Uint8Array.from(hex?.match(/\w\w/g) ?? [], (pair) => parseInt(pair, 16))
    if (secret === this.#secret && bytes.length > 0) this.#cwd = new TextDecoder().decode(bytes)
    return true
  }

  #print(data: string | Uint8Array): Promise<void> {
    return new Promise((resolve) => this.#screen.write(data, resolve))
  }

  /** It leaves half of the line to type in. */
  #prompt(): string {
    const letters = [...shown(this.#cwd)]
    const room = Math.floor(this.#screen.cols / 2) - 3
    return `${colored('accent', `${letters.length > room ? `…${letters.slice(1 - room).join('')}` : letters.join('')} $`)} `
  }

  async run(): Promise<never> {
    await this.#print(colored('faint', 'Try: help\n'))
    for (;;) {
      const reading = this.#readline.read(this.#prompt())
      await this.#print('') // by then it has shown the prompt
      this.#isPrompting = true
      while (this.#isPrompting && this.#typedAhead.length > 0) this.#press(this.#typedAhead.shift()!)
      const line = await reading
      if (line.trim() === 'clear') await this.#print('\x1b[H\x1b[2J\x1b[3J')
      else if (line.trim() === 'help') await this.#print(colored('faint', help))
      else if (line.trim()) await this.#report(await this.#execute(line))
    }
  }

  async #report(ending: string): Promise<void> {
    await this.#print('\x18\x1b[!p') // undoes what the output did to the terminal
    await this.#print((this.#screen.buffer.active.cursorX > 0 ? '\n' : '') + (ending && colored('faint', `${ending}\n`)))
  }

  /** A line runs where the prompt says, or not at all. Only a cd that needs no directory gets out of one that has gone. */
  #script(line: string): string {
    const leaves = /^\s*cd(\s+[/~][\w./-]*)?\s*$/.test(line)
    const refusal = `echo ${quoted(`${shown(this.#cwd)} has gone, so nothing ran. Type cd to go home.`)} >&2; exit 1`
    const report = `printf '\\030\\033]${reportsDirectory};${this.#secret};%s\\a' "$(printf %s "$PWD" | od -An -v -tx1)"`
    return `cd -- ${quoted(this.#cwd)} 2>/dev/null || { ${leaves ? ':' : refusal}; }; exec 9>&2; trap ${quoted(`${report} >&9`)} EXIT; ${line}`
  }

  /** Resolves to a word on how it ended, if that was not well. */
  async #execute(line: string): Promise<string> {
    this.#secret = crypto.randomUUID()
    this.#running = new AbortController()
    byId('stop').hidden = false
    const mode = document.querySelector<HTMLInputElement>('#modes :checked')!.value as ExecOptions['mode']
    try {
      if (mode === 'workspace-write') await this.session.fs.access(workspace).catch(() => this.session.fs.mkdir(workspace))
      const options: ExecOptions = { mode, workspace, env: { HOME: workspace, PATH: '/usr/bin' }, signal: this.#running.signal, onOutput: (data) => this.#print(data) }
      const { status, signal } = await asCommand(() => this.session.exec(this.#script(line), options))
      return signal ?? (status ? `exit ${status}` : '')
    } catch (error) {
      return codeOf(error) === 'ABORT_ERR' ? 'stopped' : colored('bad', visible((error as Error).message))
    } finally {
      this.#running = undefined
      byId('stop').hidden = true
    }
  }
}
