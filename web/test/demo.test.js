import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tsImport } from 'tsx/esm/api'
import { launch, skip } from './support/browser.js'
import { until } from './support/until.js'

const { demoFiles } = await tsImport('../scripts/demo.ts', import.meta.url)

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

  await page.reload()
  await edits(markup)
  await shows('#tree button', markup)
  const second = await browser.context.newPage()
  await second.goto(browser.origin)
  await second.getByText('store is in use').waitFor()
  assert.deepEqual(errors, [])
})
