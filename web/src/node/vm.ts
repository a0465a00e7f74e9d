import { absent } from '../absent.js'

const module = absent('vm')

export default module
export const { Script, createContext, isContext, compileFunction, runInContext, runInNewContext, runInThisContext } = module
