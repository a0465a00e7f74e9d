// Opens a page in Chromium, presses its counter once, and prints what it shows whenever that changes.
import { chromium } from 'playwright-core'

const [executablePath, url] = process.argv.slice(2)
const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync']
const browser = await chromium.launch({ executablePath, args })
process.stdin.resume().on('end', () => browser.close().then(() => process.exit()))

const page = await browser.newPage()
page.setDefaultTimeout(120_000)
page.on('pageerror', (error) => console.log(`page error: ${error.message}`))
await page.exposeFunction('report', (text) => console.log(`shows: ${text}`))
await page.goto(url)
await page.click('.counter')

// A full reload would end this, and reset the counter.
await page.evaluate(() => {
  const text = (selector) => document.querySelector(selector)?.textContent
  const look = () => report(`${text('h1')} | ${text('.counter')}`)
  new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true })
  look()
})
