import fs = require('../fs/constants.js')

export = { ...fs.constants }
