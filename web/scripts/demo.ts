// npm run demo -- [PORT]
import fs from 'node:fs'
import { fileURLToPath } from 'node:url'
import { bundle, serve } from './site.js'

const demo = (name: string) => fileURLToPath(new URL(`../demo/${name}`, import.meta.url))

export async function demoFiles() {
  const files = await bundle({ entryPoints: ['page.ts', 'worker.ts', 'style.css'].map(demo), outdir: '/' })
  return { ...files, '/index.html': fs.readFileSync(demo('index.html')) }
}

if (process.argv[1] === import.meta.filename) {
  const port = Number(process.argv[2] ?? 8377) // fixed, because a browser's storage belongs to the origin
  try {
    console.log(`The demo is at ${(await serve(await demoFiles(), port)).origin}`)
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    console.error(code === 'EADDRINUSE' ? `Port ${port} is in use. Try: npm run demo -- ${port + 1}` : message)
    process.exitCode = 1
  }
}
