export const {
  ByteLengthQueuingStrategy, CompressionStream, CountQueuingStrategy, DecompressionStream, ReadableStream, TextDecoderStream,
  TextEncoderStream, TransformStream, WritableStream,
} = globalThis
