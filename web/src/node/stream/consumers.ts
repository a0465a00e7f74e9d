import { Buffer } from 'buffer'

type Source = AsyncIterable<BlobPart>

export async function blob(source: Source): Promise<Blob> {
  const parts = []
  for await (const part of source) parts.push(part)
  return new Blob(parts)
}

export const arrayBuffer = async (source: Source) => (await blob(source)).arrayBuffer()
export const buffer = async (source: Source) => Buffer.from(await arrayBuffer(source))
export const text = async (source: Source) => (await blob(source)).text()
export const json = async (source: Source): Promise<unknown> => JSON.parse(await text(source))

export default { arrayBuffer, blob, buffer, json, text }
