import assert from 'node:assert/strict'
import real from 'node:fs'
import { after, test } from 'node:test'
import { promisify } from 'node:util'
import { open } from 'vfsmirror'
import { tempDir } from './support/temp.js'

const session = await open()
after(session.close)

function plant(fs, dir) {
  for (const name of ['src/lib', 'src/.cache', 'deps/a/deps']) fs.mkdirSync(`${dir}/${name}`, { recursive: true })
  for (const name of ['a.js', '[b].js', '.c.js', 'src/d.ts', 'src/lib/e.js', 'src/.cache/f.js', 'deps/a/deps/g.js']) fs.writeFileSync(`${dir}/${name}`, '')
  fs.symlinkSync('..', `${dir}/src/up`)
  fs.symlinkSync('nowhere', `${dir}/dangling.js`)
}

const cases = [
  ['*.js', '[b].js a.js dangling.js'],
  ['.*', '.c.js'],
  ['[[]b].js', '[b].js'],
  ['**/*.js', '[b].js a.js dangling.js deps/a/deps/g.js src/lib/e.js'],
  ['src/**', 'src src/d.ts src/lib src/lib/e.js src/up'],
  ['./src/*/', 'src/lib'],
  ['src/up/a.js', 'src/up/a.js'],
  ['src/.cache/*', 'src/.cache/f.js'],
  ['src/**/*.{js,ts}', 'src/d.ts src/lib/e.js'],
  ['+(src|deps)/?', 'deps/a'],
  [['a.js', '?.js', 'missing/*', 'a.js/*'], 'a.js'],
  ['**/?.js', 'a.js src/lib/e.js', ['**/deps']],
  ['**/?.js', 'a.js deps/a/deps/g.js', (name) => name === 'lib'],
]

// Node has glob from version 22, and exclude patterns from 22.14. There it vouches for the cases.
for (const [side, fs] of Object.entries({ ours: session.fs, ...(real.globSync && { "Node's": real }) })) {
  test(`glob, ${side}`, async (t) => {
    const cwd = tempDir(t)
    plant(fs, cwd)
    for (const [pattern, want, exclude] of cases) {
      const iterated = []
      for await (const name of fs.promises.glob(pattern, { cwd, exclude })) iterated.push(name)
      for (const got of [iterated, fs.globSync(pattern, { cwd, exclude }), await promisify(fs.glob)(pattern, { cwd, exclude })]) {
        assert.equal(got.sort().join(' '), want, String(pattern))
      }
    }
    assert.deepEqual(fs.globSync(`${cwd}/s*/*.ts`), [`${cwd}/src/d.ts`])
    const [entry] = fs.globSync('src/u?', { cwd, withFileTypes: true })
    assert.deepEqual([entry.name, entry.parentPath, entry.isSymbolicLink()], ['up', `${cwd}/src`, true])
    assert.throws(() => fs.globSync(5), { code: 'ERR_INVALID_ARG_TYPE' })
  })
}

test('neither cycles of links nor many ** hold a walk', () => {
  const { fs } = session
  fs.mkdirSync(`/deep${'/d'.repeat(40)}`, { recursive: true })
  assert.equal(fs.globSync(`/deep${'/**/d'.repeat(20)}`).length, 21)
  fs.mkdirSync('/ring')
  fs.symlinkSync('.', '/ring/self')
  assert.deepEqual(fs.readdirSync('/ring', { recursive: true }), ['self', 'self/self'])
})
