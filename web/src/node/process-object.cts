// What the alias names: the one object, also to require.
import process = require('./process.js')

export = process.default
