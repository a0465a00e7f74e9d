import { absent } from '../absent.js'

const module = absent('worker_threads')

export default module
export const { Worker } = module
