import assert from 'node:assert/strict'
import { after, before, describe, test } from 'node:test'
import { tsImport } from 'tsx/esm/api'
import { launch, skips } from './support/browser.js'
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

/** A tab of the demo, as its user sees it. */
async function visit({ context, origin }) {
  const page = await context.newPage()
  const errors = []
  page.on('pageerror', (error) => errors.push(error)).on('dialog', (dialog) => dialog.accept())
  await page.goto(origin)
  await page.locator('main:not([inert])').waitFor()
  const lines = (selector) => page.locator(selector).evaluateAll((rows) => rows.map((row) => row.textContent.replaceAll('\u00a0', ' ')))
  const screen = async () => (await lines('.xterm-rows > div')).map((row) => row.trimEnd()).join('\n').trimEnd()
  const text = async () => (await lines('.cm-line')).join('\n')
  const eventually = (read, pattern) => until(async () => pattern.test(await read().catch(() => ''))).catch(async () => assert.match(await read(), pattern))
  const shows = (selector, hasText) => page.locator(selector).filter({ hasText }).first().waitFor()

  /** Pastes a line into the terminal, and presses Enter. */
  async function enter(line) {
    await page.focus('.xterm-helper-textarea')
    await page.locator('.xterm-helper-textarea').evaluate((input, text) => {
      input.dispatchEvent(Object.assign(new Event('paste'), { clipboardData: { getData: () => text } }))
    }, line)
    await page.keyboard.press('Enter')
  }

  return {
    page, errors, enter, shows, text,
    prints: (pattern) => eventually(screen, pattern),
    edits: (pattern) => eventually(text, pattern),
    saved: () => shows('#saved', /^Saved/),
    pick: (path) => page.click(`#tree button[title="${path}"]`),

    /** Runs a line on an empty screen, and waits for its output and the next prompt. */
    async run(line, output = /(?:)/) {
      await enter('clear')
      await eventually(screen, /^[^\n]*\$$/)
      await enter(line)
      await eventually(screen, /\n[^\n]*\$$/)
      assert.match((await screen()).replace(/^.*\n/, ''), output)
    },

    async type(keys, where = 'Control+End') {
      await page.focus('.cm-content')
      await page.keyboard.press(where)
      await page.keyboard.type(keys)
    },
  }
}

// SCREENSHOT=../docs/demo.png node --test test/demo.test.js renews the picture in the manual.
for (const [name, skip] of Object.entries(skips)) describe(`the demo in ${name}`, { skip }, () => {
  const inChromium = name === 'Chromium'
  const once = inChromium ? test : () => {} // for what is the page's own logic, and no browser's
  let browser, demo
  before(async () => {
    browser = await launch({ ...(await demoFiles()), '/nothing.html': '' }, { browser: name, viewport: { width: 1280, height: 760 } })
    demo = await visit(browser)
  })
  after(() => browser?.close())

  test('commands change the files, within the mode, and a restore can be undone', async () => {
    const { page, run, edits, shows } = demo
    await page.click('#take')
    await shows('#snapshots button', 'Restore')
    await run('mkdir notes && src/hello.sh reader | tee notes/greeting.txt; sed -i 1s/Welcome/Hello/ README.md', /Hello, reader/)
    await edits(/^# Hello/)
    await shows('#events li', '/workspace/notes/greeting.txt')
    await page.click('#snapshots >> text=Restore')
    await edits(/^# Welcome/)
    await page.click('#undo')
    await edits(/^# Hello/)
    await run('ls -l src; echo x >/outside', /permission denied/)
    if (process.env.SCREENSHOT && inChromium) await page.screenshot({ path: process.env.SCREENSHOT })
    await page.getByText('read-only', { exact: true }).click()
    await run('rm README.md', /permission denied/)
    await page.getByText('workspace-write', { exact: true }).click()
  })

  once('a line runs where the prompt says, or not at all', async () => {
    const { run } = demo
    await run('mkdir b; cd b', /^\/workspace\/b \$$/)
    await run('mv ../b ../c')
    await run('rm -r *')
    await run('cd /tmp', /^\/tmp \$$/)
    await run('touch mine; mkdir gone; cd gone; rmdir ../gone')
    await run('rm -rf *', /has gone, so nothing ran/)
    await run('cd /tmp')
    await run('ls; rm -rf *', /^mine\n/)
    await run('cd; ls', /README.md\s+c\s+notes\s+src/)
  })

  test('typing and the terminal change one file at once, and neither loses', async () => {
    const { page, run, enter, prints, type, edits, saved, pick, shows } = demo
    await run("printf 'top\\ncount 0\\nend\\n' >f")
    await pick('/workspace/f')
    await edits(/^top/)
    await enter('for i in $(seq 15); do echo "line $i" >>f; sed -i "s/^count .*/count $i/" f; sleep 0.02; done; mv f g')
    await type('', 'Control+Home')
    await page.keyboard.press('End')
    const words = ' the quick brown fox jumps over the lazy dog'
    await page.keyboard.type(words, { delay: 10 })
    await shows('#path', '/workspace/g')
    await page.keyboard.type('!') // where the caret was
    const want = `top${words}!\ncount 15\nend\n${Array.from({ length: 15 }, (_, i) => `line ${i + 1}\n`).join('')}`
    await edits(new RegExp(`^top${words}!\ncount 15\nend\nline 1\n`))
    await saved()
    await run(`printf %s ${JSON.stringify(want).replace(/^"(.*)"$/, "$$'$1'")} | cmp - g && echo same$?`, /same0/)

    await enter('cp g copy; echo copied$?; until grep -q times g; do sleep 0.02; done; sleep 0.5; echo last >>copy; mv copy g')
    await prints(/copied0/)
    await type('', 'Control+Home')
    for (const key of 'late, and saved many times') {
      await page.keyboard.type(key)
      await saved()
    }
    await edits(/^late, and saved many timestop[^]*\nlast\n$/)

    await run('rm g')
    await shows('#notice', 'gone')
    await type('more', 'Control+Home')
    await shows('#saved', 'Not saved')
    await page.click('text=Save it again')
    await saved()
    await run('head -c 8 g', /^morelate/)
  })

  once('undo stays in its file, and CRLF and large files open', async () => {
    const { page, run, type, edits, saved, pick, shows } = demo
    await run("echo secret >one; printf 'a\\r\\nb\\r\\n' >two; seq 500000 >large")
    await pick('/workspace/one')
    await edits(/^secret/)
    await type('', 'Control+a')
    await page.keyboard.press('Delete')
    await pick('/workspace/two')
    await edits(/^a\nb\n$/)
    await type('', 'Control+z')
    await type('c\n')
    await saved()
    await run("printf 'a\\r\\nb\\r\\nc\\r\\n' | cmp - two && wc -c <one", /^0\n/)
    await pick('/workspace/large')
    await shows('#notice', 'cannot be edited')
    await edits(/^1\n2\n/)
  })

  test('a flood stops, clicks count while files come, and pasted lines stay lines', async () => {
    const { page, run, enter, prints, edits } = demo
    await enter('yes')
    await prints(/y\ny\n/)
    await page.keyboard.press('Control+c')
    await prints(/stopped/)
    await enter('i=0; while :; do touch z$((i++ % 20)); rm -f z$(((i + 10) % 20)); echo $i; done')
    await page.click('#tree button[title="/workspace/README.md"]', { delay: 200 })
    await edits(/^# Hello/)
    await page.click('#stop')
    await prints(/stopped\n.*\$$/)
    await run('rm z*')
    await enter('echo\tone\r\necho two\r\necho three')
    await prints(/\none\ntwo\nthree\n/)
    await page.keyboard.type('sleep 0.2\necho typed ahead\n')
    await prints(/\ntyped ahead\n/)
  })

  once('folders are made, moved and deleted, and names stay text', async () => {
    const { page, run, shows, pick, type, saved } = demo
    const markup = '<img src=x onerror=alert(1)>'
    await page.click('#new-file')
    await page.keyboard.type('photos/\n')
    await shows('#tree [aria-current=true][aria-expanded]', 'photos')
    await page.click('#move')
    await page.fill('#name input', 'old/pictures')
    await page.keyboard.press('Enter')
    await shows('#tree [aria-current=true]', 'pictures')
    await page.click('#delete')
    await page.locator('#tree button', { hasText: 'pictures' }).waitFor({ state: 'detached' })

    await page.click('#new-file')
    await page.keyboard.type(`${markup}\n`)
    await page.locator('.cm-content:focus').waitFor()
    await type(markup)
    await saved()
    await run('cat \\<*', /^<img src/)
    await run(`mkdir $'\\xff' many; touch $'a\\u202egpj.exe' $(seq -f many/%g 502); ln -s src link`)
    await pick('/workspace/many')
    for (const text of ['not UTF-8', '"a\\u202egpj.exe"', '→ src', '2 more']) await shows('#tree button', text)
    assert.equal(await page.locator('img:not(.cm-widgetBuffer)').count(), 0)
  })

  once('a narrow screen has room to type in a deep folder', async () => {
    const { page, run } = demo
    await page.setViewportSize({ width: 375, height: 700 })
    await page.locator('#screen').scrollIntoViewIfNeeded()
    await run('mkdir -p a/very/long/way/down/from/the/top/of/the/tree; cd $_', /\n….{10,20}\/tree \$$/)
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), await page.evaluate(() => document.documentElement.clientWidth))
    if (process.env.NARROW_SCREENSHOT && inChromium) await page.screenshot({ path: process.env.NARROW_SCREENSHOT, fullPage: true })
    await page.setViewportSize({ width: 1280, height: 760 })
  })

  test('two tabs edit one file, and the second goes on alone', async () => {
    await demo.pick('/workspace/README.md')
    await demo.edits(/^# Hello/)
    await demo.type('one ', 'Control+Home')
    await demo.saved()
    const second = await visit(browser)
    await second.edits(/^one # Hello/)
    await second.type('two ', 'Control+Home')
    await demo.edits(/^two one # Hello/)
    assert.deepEqual(demo.errors, [])
    await demo.page.close()
    await second.page.keyboard.type('three ')
    await second.saved()
    await second.page.reload()
    await second.edits(/^two three one # Hello/)
    demo = second
  })

  test('a damaged session can be started afresh', async () => {
    const { page, errors } = demo
    await page.goto(`${browser.origin}/nothing.html`) // the same origin, with no Worker
    await until(() => page.evaluate(damage).then(() => true, () => false))
    await page.goto(browser.origin)
    await page.getByText('start afresh').click()
    await demo.edits(/^# Welcome/)
    assert.deepEqual(errors, [])
  })
})
