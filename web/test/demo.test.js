import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tsImport } from 'tsx/esm/api'
import { launch, skip } from './support/browser.js'
import { until } from './support/until.js'

const { demoFiles } = await tsImport('../scripts/demo.ts', import.meta.url)

/** Cuts the store short. It fails while a Worker has it. */
async function damage() {
  const top = await (await navigator.storage.getDirectory()).getDirectoryHandle('vfsmirror')
  for await (const file of (await top.getDirectoryHandle('demo')).values()) {
    const writer = await file.createWritable({ keepExistingData: true })
    await writer.truncate(100)
    await writer.close()
  }
}

// SCREENSHOT=../docs/demo.png node --test test/demo.test.js renews the picture in the manual.
test('the demo', { skip }, async (t) => {
  const browser = await launch(await demoFiles(), { viewport: { width: 1280, height: 760 } })
  t.after(() => browser.close())
  const page = await browser.context.newPage()
  const errors = []
  page.on('pageerror', (error) => errors.push(error))
  await page.goto(browser.origin)

  const shows = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor()
  const edits = (text) => until(async () => (await page.inputValue('#editor')).includes(text))
  const type = (line) => page.fill('#command', line).then(() => page.press('#command', 'Enter'))
  const run = (line) => type(line).then(() => page.locator('#stop').waitFor({ state: 'hidden' }))
  const mode = (name) => page.getByText(name, { exact: true }).click()

  await page.locator('main:not([inert])').waitFor()
  await run('mkdir notes && src/hello.sh reader | tee notes/greeting.txt')
  await run('sed -i 1s/Welcome/Hello/ README.md; cd src')
  await edits('# Hello')
  await shows('#events li', '/workspace/notes/greeting.txt')
  await run('echo x > /outside')
  await shows('#output .stderr', 'permission denied')
  await run('ls -l')
  await shows('#saved', /^Saved/)
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT })

  await mode('read-only')
  await run('rm hello.sh')
  await mode('danger-full-access')
  await run('ls > /outside; cat /outside')
  await shows('#output span:last-child', /^hello.sh\nsettings.json/)
  await type('yes')
  await page.press('#command', 'Control+c')
  await shows('#output .note', 'stopped')

  const markup = '<img src=x onerror=alert(1)>'
  await page.click('#new')
  await page.keyboard.type(`${markup}\n`)
  await page.locator('#editor:focus').fill(markup)
  await run('cat ../\\<*')
  await shows('#saved', /^Saved/)
  assert.equal(await page.locator('img').count(), 0)

  await run(`cd ..; mkdir $'\\xff' many; touch $'a\\u202egpj.exe' $(seq -f many/%g 502); ln -s src link; printf 'x\\033y'`)
  await shows('#output', 'x\\u001by')
  await page.click('#tree button[title="/workspace/many"]')
  for (const text of ['not UTF-8', '"a\\u202egpj.exe"', '→ src', '2 more']) await shows('#tree button', text)
  await shows('#saved', /^Saved/)

  await page.reload()
  await edits(markup)
  await shows('#tree button', markup)
  const second = await browser.context.newPage()
  await second.goto(browser.origin)
  await second.getByText('store is in use').waitFor()
  await page.close()
  await second.locator('main:not([inert])').waitFor()

  await second.goto(`${browser.origin}/style.css`) // the same origin, with no Worker
  await until(() => second.evaluate(damage).then(() => true, () => false))
  await second.goto(browser.origin)
  second.on('dialog', (dialog) => dialog.accept())
  await second.getByText('start afresh').click()
  await second.locator('#tree button', { hasText: 'README.md' }).waitFor()
  assert.deepEqual(errors, [])
})
