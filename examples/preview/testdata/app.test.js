import { createElement } from 'react'
import { renderToString } from 'react-dom/server'
import { expect, test } from 'vitest'
import App from './src/App.tsx'

test('has its heading', () => {
  expect(renderToString(createElement(App))).toContain('<h1>Get started</h1>')
})
