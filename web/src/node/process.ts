// The package `process`, which readable-stream and many others import, made to act as Node's does.
// @ts-expect-error The package has no types.
import process from 'process/browser.js'
import { nextTick } from '../ticks.js'

// The package's own nextTick waits for a timer, which would put it after the answers of node:fs.
export default Object.assign(process, { nextTick })
