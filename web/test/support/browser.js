// Bundles Workers with the documented alias, and runs them in Chromium.
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { chromium } from 'playwright-core'
import { tsImport } from 'tsx/esm/api'
import { need } from './need.js'

const { bundle, serve } = await tsImport('../../scripts/site.ts', import.meta.url)

const candidates = (process.env.PATH ?? '').split(path.delimiter).flatMap((dir) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => path.join(dir, name)))
const executablePath = process.env.CHROMIUM ?? candidates.find((file) => fs.existsSync(file))

/** Why browser tests are skipped, or false. */
export const skip = need(executablePath, 'Chromium: put it on the PATH, or name it in CHROMIUM')

/** Starts a browser whose profile is on disk, as OPFS is only in memory without one. */
export async function launch(files, options = {}) {
  const profile = fs.mkdtempSync(`${os.tmpdir()}/vfsmirror-profile-`)
  const server = await serve({ '/index.html': '<!doctype html>', ...files })
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync']
  const context = await chromium.launchPersistentContext(profile, { executablePath, args, ...options })
  context.setDefaultTimeout(90_000)
  return {
    context,
    origin: server.origin,
    async close() {
      await context.close()
      server.close()
      fs.rmSync(profile, { recursive: true, force: true, maxRetries: 5 })
    },
  }
}

const dispatcher = (module) => `
  import 'vfsmirror/globals'
  import * as steps from ${JSON.stringify(module)}
  self.onunhandledrejection = (event) => reportError(event.reason)
  self.onmessage = async ({ data: [name, args] }) => {
    try {
      postMessage({ value: await steps[name](...args) })
    } catch (error) {
      postMessage({ error: { code: error.code, message: error.message, stack: error.stack } })
    }
  }`

/** Launches a browser in which each tab() can start Workers that run the exports of a module. */
export async function launchWorkers(module, { patience = 90_000 } = {}) {
  const browser = await launch(await bundle({ stdin: { contents: dispatcher(module), resolveDir: import.meta.dirname }, outfile: '/worker.js' }))
  async function tab() {
    const page = await browser.context.newPage()
    await page.goto(browser.origin)
    return Object.assign(page, { worker: () => startWorker(page, patience) })
  }
  return { ...browser, tab }
}

async function startWorker(page, patience) {
  const worker = await page.evaluateHandle(() => new Worker('/worker.js', { type: 'module' }))
  return {
    terminate: () => worker.evaluate((w) => w.terminate()),
    /** Anything that the Worker leaves uncaught fails the call. */
    async call(name, ...args) {
      const { value, error } = await worker.evaluate((w, [message, patience]) => new Promise((resolve) => {
        w.onmessage = ({ data }) => resolve(data)
        w.onerror = (event) => resolve({ error: { message: `uncaught in the Worker: ${event.message}` } })
        w.postMessage(message)
        setTimeout(resolve, patience, { error: { message: `the Worker does not answer ${JSON.stringify(message).slice(0, 200)}` } })
      }), [[name, args], patience])
      if (error) throw Object.assign(new Error(), error)
      return value
    },
  }
}
