// The file tree, and making, moving and deleting what is in it.
import type { RemoteFileSystem } from 'vfsmirror/connect'
import { byId, coalesced, element, showProblem, shown, workspace } from './common.js'
import type { Editor } from './editor.js'

const longestListing = 500

interface Row {
  path: string
  depth: number
  isDirectory?: boolean
  note?: string
  disabled?: boolean
}

const parentOf = (path: string) => path.slice(0, path.lastIndexOf('/'))
const resolve = (name: string) => `/${(name.startsWith('/') ? name : `${workspace}/${name}`).split('/').filter(Boolean).join('/')}`

export class Tree {
  readonly #expanded = new Set([workspace, `${workspace}/src`])
  /** They last from one listing to the next, so that a click that has begun on one can end there. */
  #buttons = new Map<string, HTMLElement>()
  #folder?: string

  constructor(readonly fs: RemoteFileSystem, readonly editor: Editor) {
    byId('new-file').onclick = () => this.#ask('notes/idea.md', '', (name) => this.#create(name))
    byId('new-folder').onclick = () => this.#ask('photos', '', (name) => this.#create(`${name}/`))
    byId('move').onclick = () => this.#ask('', this.#chosen, this.#move.bind(this, this.#chosen))
    byId('delete').onclick = () => this.#delete(this.#chosen)
  }

  get #chosen(): string {
    return this.#folder ?? this.editor.document?.path ?? ''
  }

  async open(path: string, isDirectory = false): Promise<void> {
    for (let dir = isDirectory ? path : parentOf(path); dir; dir = parentOf(dir)) this.#expanded.add(dir)
    this.#folder = isDirectory ? path : undefined
    if (!isDirectory) await this.editor.open(path)
    await this.show()
  }

  #ask(placeholder: string, value: string, use: (name: string) => Promise<void>): void {
    const form = byId<HTMLFormElement>('name')
    const input = Object.assign(form.elements[0] as HTMLInputElement, { placeholder, value })
    form.hidden = false
    input.focus()
    input.onblur = () => (form.hidden = true)
    input.onkeydown = ({ key }) => void (key === 'Escape' && input.blur())
    form.onsubmit = async (event) => {
      event.preventDefault()
      await use(input.value)
      showProblem()
      input.blur()
    }
  }

  async #create(name: string): Promise<void> {
    const [path, isDirectory] = [resolve(name), name.endsWith('/')]
    await this.fs.mkdir(`${parentOf(path)}/`, { recursive: true })
    await (isDirectory ? this.fs.mkdir(path) : this.fs.writeFile(path, '', { flag: 'wx' }))
    await this.open(await this.fs.realpath(path), isDirectory)
    if (!isDirectory) this.editor.focus()
  }

  async #move(from: string, name: string): Promise<void> {
    const to = resolve(name)
    if (to === from) return
    if (await this.fs.lstat(to).catch(() => false)) throw new Error(`${shown(to)} exists already.`)
    await this.fs.mkdir(`${parentOf(to)}/`, { recursive: true })
    await this.fs.rename(from, to)
    if (this.#folder) await this.open(to, true) // the editor follows a file by itself
  }

  async #delete(path: string): Promise<void> {
    if (!confirm(`Delete ${shown(path)}${this.#folder ? ', with all that is in it' : ''}?`)) return
    await this.fs.rm(path, { recursive: true })
    this.#folder = undefined
    if (`${this.editor.document?.path}/`.startsWith(`${path}/`)) await this.open('')
  }

  async #rows(dir: string, depth: number): Promise<Row[]> {
    const entries = await this.fs.readdir(`${dir}/`, { withFileTypes: true }).catch(() => []) // an event follows if it has gone
    const listed = entries.sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory())).slice(0, longestListing)
    const rows = await Promise.all(listed.map(async (entry): Promise<Row[]> => {
      const row = { path: `${dir}/${entry.name}`, depth, isDirectory: entry.isDirectory() }
      if (entry.name.includes('\ufffd') && !(await this.fs.lstat(row.path).catch(() => false))) return [{ path: row.path, depth, note: 'not UTF-8', disabled: true }]
      if (entry.isSymbolicLink()) return [{ ...row, note: `→ ${await this.fs.readlink(row.path).catch(() => '')}` }]
      return row.isDirectory && this.#expanded.has(row.path) ? [row, ...(await this.#rows(row.path, depth + 1))] : [row]
    }))
    const more = entries.length - listed.length
    return more > 0 ? [...rows.flat(), { path: `${dir}/…`, depth, note: `${more} more`, disabled: true }] : rows.flat()
  }

  #click({ path, isDirectory }: Row): Promise<void> {
    if (!isDirectory || !this.#expanded.delete(path)) return this.open(path, isDirectory)
    this.#folder = path
    return this.show()
  }

  #buttonFor(row: Row): HTMLElement {
    const node = element('button', '', shown(row.path.slice(row.path.lastIndexOf('/') + 1)), element('small', '', shown(row.note ?? '')))
    node.style.setProperty('--depth', String(row.depth))
    return Object.assign(node, { disabled: row.disabled, title: shown(row.path), onclick: () => this.#click(row) })
  }

  readonly show = coalesced(async () => {
    const rows = await this.#rows('', 0)
    const buttons = new Map<string, HTMLElement>()
    for (const row of rows) {
      const key = JSON.stringify(row)
      const states = { ariaCurrent: String(row.path === this.#chosen), ariaExpanded: row.isDirectory ? String(this.#expanded.has(row.path)) : null }
      buttons.set(key, Object.assign(this.#buttons.get(key) ?? this.#buttonFor(row), states))
    }
    for (const [key, node] of this.#buttons) if (!buttons.has(key)) node.remove()
    let next = byId('tree').firstElementChild
    for (const node of buttons.values()) {
      if (node === next) next = node.nextElementSibling
      else byId('tree').insertBefore(node, next)
    }
    this.#buttons = buttons
    for (const id of ['move', 'delete']) byId<HTMLButtonElement>(id).disabled = !rows.some(({ path }) => path === this.#chosen)
  })
}
