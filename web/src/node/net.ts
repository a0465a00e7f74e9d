import { absent } from '../absent.js'

const module = absent('net')

export default module
export const { Server, Socket, connect, createConnection, createServer } = module
