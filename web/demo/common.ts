// What the parts of the page share. Names and contents only ever become text nodes.
import type { Calls, Notices } from './worker.js'

const worker = new Worker('worker.js', { type: 'module' })

export function call<K extends keyof Calls>(name: K, ...args: Parameters<Calls[K]>): Promise<Awaited<ReturnType<Calls[K]>>> {
  const { port1, port2 } = new MessageChannel()
  worker.postMessage({ name, args }, [port2])
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => (port1.close(), 'error' in data ? reject(Object.assign(new Error(), data.error)) : resolve(data.value))
  })
}

export function on<K extends keyof Notices>(notice: K, handle: (value: Notices[K]) => void): void {
  worker.addEventListener('message', ({ data }) => data.notice === notice && handle(data.value))
}

export const byId = <T extends HTMLElement = HTMLElement>(id: string) => document.getElementById(id) as T

export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const node = Object.assign(document.createElement(tag), { className })
  node.append(...children)
  return node
}

/** Spells out what would be invisible, or would turn the text around it. */
export const visible = (text: string) =>
  text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)

/** Quotes a name that has such characters, or a space at either end. */
export const shown = (name: string) => (/[\p{Cc}\p{Bidi_Control}]|^ | $/u.test(name) ? visible(JSON.stringify(name)) : name)

/** Shows a problem, with a button for its remedy or to dismiss it. With no message, hides it. */
export function showProblem(message = '', label = 'Dismiss', remedy: () => unknown = () => showProblem()): void {
  const button = Object.assign(element('button', '', label), { onclick: remedy })
  byId('problem').replaceChildren(element('span', '', visible(message)), button)
  byId('problem').hidden = !message
}

worker.onerror = (event) => showProblem(event.message ?? 'The Worker did not start.')
