// What the alias names. Node's fs is a plain object, which packages such as graceful-fs copy and patch.
import fs = require('./fs.js')

export = fs.default
