// @ts-expect-error The package has no types.
import zlib = require('browserify-zlib')

const constants = Object.fromEntries(Object.entries(zlib).filter(([name]) => name.startsWith('Z_')))

export = { ...zlib, constants }
