// What the parts of the page share. Names and contents only ever become text nodes.

export const workspace = '/workspace'

export const byId = <T extends HTMLElement = HTMLElement>(id: string) => document.getElementById(id) as T

export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const node = Object.assign(document.createElement(tag), { className })
  node.append(...children)
  return node
}

export const button = (label: string, onclick: () => unknown) => Object.assign(element('button', '', label), { onclick })

/** Spells out what would be invisible, or would turn the text around it. */
export const visible = (text: string) =>
  text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)

/** Quotes a name that has such characters, or a space at either end. */
export const shown = (name: string) => (/[\p{Cc}\p{Bidi_Control}]|^ | $/u.test(name) ? visible(JSON.stringify(name)) : name)

/** Shows a problem, with a button for its remedy or to dismiss it. With no message, hides it. */
export function showProblem(message = '', label = 'Dismiss', remedy: () => unknown = () => showProblem()): void {
  byId('problem').replaceChildren(element('span', '', visible(message)), button(label, remedy))
  byId('problem').hidden = !message
}

export const codeOf = (error: unknown) => (error as { code?: string }).code

const commandLock = 'demo command'

/** Runs a command so that every tab can tell. */
export const asCommand = <T>(run: () => Promise<T>) => navigator.locks.request(commandLock, { mode: 'shared' }, run)

export const isCommandRunning = async () => (await navigator.locks.query()).held!.some(({ name }) => name === commandLock)

/** Returns a function that has work done soon. Runs never overlap, and one starts after each call. */
export function coalesced(work: () => Promise<void>): () => Promise<void> {
  let last = Promise.resolve()
  let next: Promise<void> | undefined
  function run() {
    next = undefined
    return work()
  }
  return () => {
    next ??= last.then(run, run)
    last = next
    return next
  }
}
