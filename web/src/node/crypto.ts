// What tools for files want of node:crypto: random names and hashes.
import { md5, sha1 } from '@noble/hashes/legacy.js'
import { sha256, sha384, sha512 } from '@noble/hashes/sha2.js'
import { Buffer } from 'buffer'
import { integer, maxInt32 } from '../checks.js'
import { notProvided } from '../errors.js'
import { decode, encode } from '../fs/args.js'
import { nextTask } from '../platform.js'

const algorithms = new Map(Object.entries({ md5, sha1, sha256, sha384, sha512 }))
const largestDraw = 65536 // of getRandomValues

export const webcrypto = globalThis.crypto
export const { subtle } = webcrypto
export const getRandomValues = webcrypto.getRandomValues.bind(webcrypto)
export const randomUUID = () => webcrypto.randomUUID()
export const getHashes = () => [...algorithms.keys()]

export function randomBytes(size: number, callback?: (error: null, bytes: Buffer) => void): Buffer | undefined {
  const bytes = Buffer.alloc(integer('size', size, 0, maxInt32))
  for (let at = 0; at < size; at += largestDraw) getRandomValues(bytes.subarray(at, at + largestDraw))
  if (!callback) return bytes
  nextTask(() => callback(null, bytes))
}

export function createHash(name: string) {
  const state = algorithms.get(name.toLowerCase().replace('-', ''))?.create()
  if (!state) throw notProvided(`the hash ${name}`)
  return {
    update(data: unknown, encoding?: string) {
      const bytes = encode('data', data, encoding)
      state.update(typeof bytes === 'string' ? Buffer.from(bytes) : bytes)
      return this
    },
    digest: (encoding?: string) => decode(state.digest(), encoding),
  }
}

export default { createHash, getHashes, getRandomValues, randomBytes, randomUUID, subtle, webcrypto }
