// The editor's panel.
import { Compartment, EditorState, Transaction } from '@codemirror/state'
import { EditorView, lineNumbers } from '@codemirror/view'
import { minimalSetup } from 'codemirror'
import type { RemoteFileSystem } from 'vfsmirror/connect'
import { button, byId, element, shown, visible } from './common.js'
import { Document } from './document.js'

const editable = new Compartment()

export class Editor {
  readonly #view = new EditorView({ parent: byId('editor') })
  #isEditable = false
  #notice?: string
  document?: Document

  constructor(readonly fs: RemoteFileSystem, readonly onChange: () => void) {}

  /** With no path, it shows nothing. Each file starts with a history of its own. */
  async open(path = ''): Promise<void> {
    const last = this.document
    while (last?.hasUnsavedText && !last.trouble) await last.sync()
    if (last?.hasUnsavedText && !confirm(`What you typed in ${shown(last.path)} is not saved. Drop it?`)) return
    this.document?.close()
    const document = path ? new Document(this.fs, this.#view, path, () => this.#show()) : undefined
    this.document = document
    this.#isEditable = false
    this.#view.setState(EditorState.create({
      extensions: [
        minimalSetup, lineNumbers(), EditorView.lineWrapping, editable.of(EditorState.readOnly.of(true)),
        EditorState.lineSeparator.of('\n'), // so that a stray CR stays
        EditorView.clipboardInputFilter.of((text) => text.replaceAll('\r\n', '\n')),
        EditorView.contentAttributes.of({ 'aria-labelledby': 'path' }),
        EditorView.updateListener.of(({ transactions }) => {
          for (const change of transactions) if (change.docChanged && !change.annotation(Transaction.remote)) document?.typed(change.changes)
        }),
      ],
    }))
    this.#show()
    await document?.sync()
  }

  focus(): void {
    this.#view.focus()
  }

  #show(): void {
    const { path = '', trouble, isEditable = false } = this.document ?? {}
    byId('path').textContent = shown(path) || 'No file is open'
    if (isEditable !== this.#isEditable) this.#view.dispatch({ effects: editable.reconfigure(EditorState.readOnly.of(!isEditable)) })
    this.#isEditable = isEditable
    if (trouble?.text !== this.#notice) { // or a click on its button could be lost
      const remedy = trouble?.isRemoved && isEditable ? button('Save it again', () => this.document?.saveAgain()) : ''
      byId('notice').replaceChildren(element('span', '', visible(trouble?.text ?? '')), remedy)
      byId('notice').hidden = !trouble
      this.#notice = trouble?.text
    }
    this.onChange()
  }
}
