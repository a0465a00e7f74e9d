import { textOf } from '../fs/args.js'
import path from './path.js'

export const { URL, URLSearchParams } = globalThis

/** It takes any scheme, because import.meta.url is not a file in a browser. */
export function fileURLToPath(url: string | URL): string {
  return textOf(new URL(`file://${new URL(url).pathname}`))
}

export function pathToFileURL(file: string): URL {
  const resolved = path.resolve(file) + (/.\/$/.test(file) ? '/' : '')
  return new URL(`file://${encodeURI(resolved).replace(/[?#]/g, encodeURIComponent)}`)
}

export default { URL, URLSearchParams, fileURLToPath, pathToFileURL }
