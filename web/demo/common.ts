// What the parts of the page share. Names and contents only ever become text nodes.
import type { Calls, Notices } from './worker.js'

const worker = new Worker('worker.js', { type: 'module' })

export function call<K extends keyof Calls>(name: K, ...args: Parameters<Calls[K]>): Promise<Awaited<ReturnType<Calls[K]>>> {
  const { port1, port2 } = new MessageChannel()
  worker.postMessage({ name, args }, [port2])
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => (port1.close(), 'error' in data ? reject(new Error(data.error)) : resolve(data.value))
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

/** Quotes a name that has control characters. */
export const shown = (name: string) => (/\p{Cc}/u.test(name) ? JSON.stringify(name) : name)

export function showProblem(message = ''): void {
  Object.assign(byId('problem'), { textContent: message, hidden: !message })
}

worker.onerror = (event) => showProblem(event.message ?? 'The Worker did not start.')
