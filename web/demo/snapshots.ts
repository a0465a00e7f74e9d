// Taking, restoring and deleting snapshots. A restore keeps what it replaces as one more, which undoes it.
import type { Connection } from 'vfsmirror/connect'
import { button, byId, coalesced, element, shown } from './common.js'

/** `settle` resolves once what has been typed is in the session. */
export function showSnapshots({ snapshots }: Connection, settle: () => Promise<unknown>): Promise<void> {
  const otherTabs = new BroadcastChannel('snapshots')
  let undo = ''

  const show = coalesced(async () => {
    const all = await snapshots.list()
    byId('snapshots').replaceChildren(...all.reverse().map(({ name, timeMs }) => element('li', '',
      Object.assign(element('span', '', shown(name)), { title: new Date(timeMs).toLocaleString() }),
      button('Restore', change(() => restore(name))),
      button('Delete', change(async () => confirm(`Delete ${shown(name)}?`) && snapshots.delete(name))),
    )))
    byId('undo').hidden = !all.some(({ name }) => name === undo)
  })

  function change(work: () => Promise<unknown>) {
    return async () => {
      await settle()
      await work()
      otherTabs.postMessage('changed')
      await show()
    }
  }

  async function restore(name: string) {
    const { backup } = await snapshots.restore(name)
    undo = name === undo ? '' : backup
  }

  byId('take').onclick = change(() => snapshots.create())
  byId('undo').onclick = change(() => restore(undo))
  otherTabs.onmessage = show
  return show()
}
