// In a browser, readable-stream takes nextTick from the package `process`. That one waits for a timer,
// which would put it after the answers of node:fs. Whatever makes streams imports this.
// @ts-expect-error The package has no types.
import process from 'process/browser.js'
import { nextTick } from './ticks.js'

export const browserProcess = Object.assign(process, { nextTick })
