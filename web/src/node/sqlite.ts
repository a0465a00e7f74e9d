import { absent } from '../absent.js'

const module = absent('sqlite')

export default module
export const { DatabaseSync, StatementSync } = module
