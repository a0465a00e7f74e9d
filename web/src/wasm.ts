import { coded } from './errors.js'
import { builtin } from './platform.js'

/** Where to find a wasm file, or the file itself. */
export type WasmSource = string | URL | BufferSource | WebAssembly.Module

// Many bundlers recognise this form, and copy the files.
const locations = {
  core: () => new URL('./core.wasm', import.meta.url),
  full: () => new URL('./full.wasm', import.meta.url),
}

export type Build = keyof typeof locations

const compiled = new Map<string, Promise<WebAssembly.Module>>()

/** Compiles an engine, once for each location. */
export async function compile(build: Build, source: WasmSource = locations[build]()): Promise<WebAssembly.Module> {
  if (source instanceof ArrayBuffer || ArrayBuffer.isView(source)) return WebAssembly.compile(source as BufferSource)
  if (typeof source !== 'string' && !(source instanceof URL)) return source
  const key = String(source)
  const module = compiled.get(key) ?? load(source)
  compiled.set(key, module)
  return module.catch((error) => {
    compiled.delete(key)
    throw coded('ERR_WASM_NOT_LOADED', `cannot load ${key} (${error.message}); serve it there, or name it with the wasm option`)
  })
}

async function load(location: string | URL): Promise<WebAssembly.Module> {
  if (builtin) return WebAssembly.compile(await builtin('node:fs').promises.readFile(location))
  return WebAssembly.compileStreaming(fetch(location))
}
