// Bundles and serves pages from memory, for the demo, the tests and the benchmarks.
import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import type { AddressInfo } from 'node:net'
import path from 'node:path'
import esbuild from 'esbuild'
import { esbuildAlias } from 'vfsmirror/alias'

/** A site's contents, by their paths. */
export type Files = Record<string, string | Uint8Array>

const types: Record<string, string> = { '.html': 'text/html; charset=utf-8', '.js': 'text/javascript', '.css': 'text/css', '.wasm': 'application/wasm' }

/** Returns the files of a bundle by their paths, with the wasm beside them. */
export async function bundle(options: esbuild.BuildOptions): Promise<Files> {
  const { outputFiles } = await esbuild.build({ bundle: true, format: 'esm', plugins: [esbuildAlias], ...options, write: false })
  return Object.fromEntries([
    ...outputFiles.map((file) => [`/${path.basename(file.path)}`, file.contents]),
    ...['core', 'full'].map((name) => [`/${name}.wasm`, fs.readFileSync(new URL(import.meta.resolve(`vfsmirror/${name}.wasm`)))]),
  ])
}

/** Serves files on loopback only. */
export async function serve(files: Files, port = 0) {
  const server = http.createServer(({ url = '/' }, response) => {
    const name = url.replace(/\?.*/, '').replace(/^\/$/, '/index.html')
    if (!Object.hasOwn(files, name)) return void response.writeHead(404).end()
    response.writeHead(200, { 'content-type': types[path.extname(name)] ?? 'application/octet-stream' }).end(files[name])
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return { origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close().closeAllConnections() }
}
