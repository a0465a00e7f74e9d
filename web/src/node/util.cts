// @ts-expect-error The package has no types.
import util = require('util/util.js')

// The package has a symbol of its own here, and so would miss the forms that node:fs and node:child_process offer.
const custom = Symbol.for('nodejs.util.promisify.custom')
const promisify = (call: { [custom]?: unknown }) => call?.[custom] ?? util.promisify(call)

export = { ...util, TextDecoder, TextEncoder, promisify: Object.assign(promisify, { custom }) }
