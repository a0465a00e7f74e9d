// Keeps an editor's text and its file the same, while terminals and other tabs change the file too.
import { diff } from '@codemirror/merge'
import { ChangeSet, Transaction } from '@codemirror/state'
import type { EditorView } from '@codemirror/view'
import type { RemoteFileSystem, RemoteRecord } from 'vfsmirror/connect'
import { coalesced, codeOf, isCommandRunning } from './common.js'

const largestText = 2 << 20

/** What a file has held, and the typing that leads from there to the editor's text. */
interface Version {
  text: string
  crlf: boolean
  typed: ChangeSet
}

const versionOf = (text: string, crlf: boolean, typed = ChangeSet.empty(text.length)): Version => ({ text, crlf, typed })
const onDisk = ({ text, crlf }: Version) => (crlf ? text.replaceAll('\n', '\r\n') : text)

function changesBetween(from: string, to: string) {
  const parts = diff(from, to, { timeout: 200 })
  return {
    size: parts.reduce((size, { fromA, toA, fromB, toB }) => size + toA - fromA + toB - fromB, 0),
    changes: ChangeSet.of(parts.map(({ fromA, toA, fromB, toB }) => ({ from: fromA, to: toA, insert: to.slice(fromB, toB) })), from.length, '\n'),
  }
}

/** Undefined unless it is UTF-8 that an editor keeps as it is. */
function textOf(bytes: Uint8Array, isWhole: boolean): string | undefined {
  try {
    const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, { stream: !isWhole })
    return text.includes('\0') ? undefined : text
  } catch {
    return undefined
  }
}

export class Document {
  /** Why typing is not being saved. */
  trouble?: { text: string; isRemoved?: boolean }
  isEditable = false
  /** The last is what the file holds. Those before it were saved over while a command ran, which may yet put one back, as sed -i does. */
  #versions = [versionOf('', false)]
  #sending?: Version
  #recheck?: ReturnType<typeof setTimeout>
  #closed = false

  constructor(readonly fs: RemoteFileSystem, readonly view: EditorView, public path: string, readonly onChange: () => void) {}

  get hasUnsavedText(): boolean {
    return !this.#versions.at(-1)!.typed.empty
  }

  typed(changes: ChangeSet): void {
    for (const version of [...this.#versions, ...(this.#sending ? [this.#sending] : [])]) version.typed = version.typed.compose(changes)
    this.onChange()
    void this.sync()
  }

  /** Takes the session's changes, as the file may be among them. */
  noticed(records: RemoteRecord[]): void {
    let place = this.path
    for (const record of records) {
      if (record.kind !== 'write') continue
      const takesItsPlace = record.path === this.path // as after sed -i.bak
      if (record.from === place || takesItsPlace) place = record.path
    }
    this.path = place
    void this.sync()
  }

  readonly sync = coalesced(async () => {
    if (this.#closed) return
    try {
      await this.#read()
      if (this.isEditable && this.hasUnsavedText) await this.#save()
    } catch (error) {
      const isRemoved = codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR'
      this.trouble = { text: isRemoved ? 'This file is gone.' : (error as Error).message, isRemoved }
    }
    clearTimeout(this.#recheck)
    if (this.#versions.length > 1 && !this.trouble) this.#recheck = setTimeout(this.sync, 100)
    this.onChange()
  })

  async #read(): Promise<void> {
    const wasQuiet = !(await isCommandRunning())
    const stats = await this.fs.stat(this.path)
    if (!stats.isFile()) throw new Error('This is a directory.')
    const isWhole = stats.size <= largestText
    const bytes = await (isWhole ? this.fs.readFile(this.path) : this.#readStart())
    if (this.#closed) return
    const raw = textOf(bytes, isWhole)
    this.isEditable = isWhole && raw !== undefined
    this.trouble = this.isEditable ? undefined : { text: raw === undefined ? 'This file is not text.' : `This is the start of ${stats.size.toLocaleString()} bytes, and cannot be edited.` }
    if (!this.isEditable && this.hasUnsavedText) return
    if (raw !== onDisk(this.#versions.at(-1)!)) this.#merge(raw ?? '')
    else if (wasQuiet) this.#versions = this.#versions.slice(-1)
  }

  async #readStart(): Promise<Uint8Array> {
    const { value } = await this.fs.readStream(this.path, { end: 256 << 10 }).getReader().read()
    return value ?? new Uint8Array()
  }

  /** Lays another writer's change under the typing, taking it to start from the version that it is closest to. */
  #merge(raw: string): void {
    const crlf = raw.includes('\r\n') && !/(?<!\r)\n/.test(raw)
    const text = crlf ? raw.replaceAll('\r\n', '\n') : raw
    const candidates = this.#versions.map(({ text: before, typed }) => ({ typed, ...changesBetween(before, text) }))
    const { typed, changes } = candidates.reduce((best, next) => (next.size <= best.size ? next : best))
    this.#versions = [versionOf(text, crlf, typed.map(changes, true))]
    const { view } = this
    const selection = view.state.doc.length === 0 ? { anchor: 0 } : undefined
    view.dispatch({ changes: changes.map(typed), selection, annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)] })
  }

  async #save(): Promise<void> {
    const stored = this.#versions.at(-1)!
    const next = versionOf(this.view.state.doc.toString(), stored.crlf)
    this.#sending = next
    const isWritten = await this.fs.compareAndWrite(this.path, onDisk(stored), onDisk(next)).finally(() => (this.#sending = undefined))
    if (!isWritten) return void this.sync()
    const [first, ...later] = this.#versions // each costs a diff, and a command has most likely read the first or a recent one
    this.#versions = [first, ...later.slice(-20), next]
  }

  /** Makes a file that is gone anew, with the editor's text. */
  async saveAgain(): Promise<void> {
    await this.fs.mkdir(this.path.replace(/[^/]*$/, ''), { recursive: true })
    await this.fs.writeFile(this.path, onDisk(this.#versions.at(-1)!), { flag: 'wx' })
    await this.sync()
  }

  close(): void {
    this.#closed = true
  }
}
