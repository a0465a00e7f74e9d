// Bundles Workers with the documented alias, and runs them in Chromium or Firefox.
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { chromium, firefox } from 'playwright-core'
import { tsImport } from 'tsx/esm/api'
import { viteAlias } from 'vfsmirror/alias'
import { need } from './need.js'

const { bundle, serve } = await tsImport('../../scripts/site.ts', import.meta.url)

export { bundle }

function find(variable, names) {
  const candidates = (process.env.PATH ?? '').split(path.delimiter).flatMap((dir) => names.map((name) => path.join(dir, name)))
  return process.env[variable] ?? candidates.find((file) => fs.existsSync(file))
}

const browsers = {
  Chromium: {
    driver: chromium,
    executablePath: find('CHROMIUM', ['chromium', 'chromium-browser', 'google-chrome']),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
  },
  Firefox: {
    driver: firefox,
    executablePath: find('FIREFOX', ['firefox-esr', 'firefox']),
    channel: 'moz-firefox', // an ordinary Firefox, over WebDriver BiDi; playwright-core is pinned to one that asks no more than Debian's has
  },
}

/** For each browser, why its tests are skipped, or false. */
export const skips = Object.fromEntries(Object.entries(browsers).map(([name, { executablePath }]) =>
  [name, need(executablePath, `${name}: put it on the PATH, or name it in ${name.toUpperCase()}`)],
))

export const skip = skips.Chromium

/** Starts a browser whose profile is on disk, as OPFS is only in memory without one. */
export async function launch(files, { browser = 'Chromium', ...options } = {}) {
  const { driver, ...settings } = browsers[browser]
  const profile = fs.mkdtempSync(`${os.tmpdir()}/vfsmirror-profile-`)
  const server = await serve({ '/index.html': '<!doctype html>', ...files })
  function cleanUp() {
    server.close()
    fs.rmSync(profile, { recursive: true, force: true, maxRetries: 5 })
  }
  const context = await driver.launchPersistentContext(profile, { ...settings, ...options }).catch((error) => {
    cleanUp()
    throw error
  })
  context.setDefaultTimeout(90_000)
  return { context, origin: server.origin, close: () => context.close().finally(cleanUp) }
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

/** Each makes the files of a site that has the code as /worker.js. */
export const bundlers = {
  esbuild: (contents) => bundle({ stdin: { contents, resolveDir: import.meta.dirname }, outfile: '/worker.js' }),

  /** As an application does it: the page names the Worker, and Vite finds that and the wasm. */
  async Vite(contents) {
    const { build } = await import('vite')
    const root = fs.mkdtempSync(`${import.meta.dirname}/vite-`) // within the package, where its name resolves
    try {
      fs.writeFileSync(`${root}/worker.js`, contents)
      fs.writeFileSync(`${root}/index.html`, `<script type=module>new Worker(new URL('./worker.js', import.meta.url), { type: 'module' })</script>`)
      const worker = { format: 'es', rolldownOptions: { output: { entryFileNames: 'worker.js' } } }
      const { output } = await build({ root, logLevel: 'error', resolve: { alias: viteAlias }, worker, build: { write: false, minify: false } })
      return Object.fromEntries(output.filter(({ source, fileName }) => source && fileName !== 'index.html').map(({ fileName, source }) => [`/${fileName}`, source]))
    } finally {
      fs.rmSync(root, { recursive: true })
    }
  },
}

/** Launches a browser in which each tab() can start Workers that run the exports of a module. */
export async function launchWorkers(module, { patience = 90_000, bundler = 'esbuild', files, ...options } = {}) {
  const browser = await launch({ ...files, ...(await bundlers[bundler](dispatcher(module))) }, options)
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
