import util = require('../util.cjs')

export = util.types
