import type { PlatformPath } from 'node:path'
// @ts-expect-error The package has no types.
import paths from '@frida/path'
import './process.js' // for the working directory

const path: PlatformPath = paths.posix

export default path
export const { basename, delimiter, dirname, extname, format, isAbsolute, join, normalize, parse, posix, relative, resolve, sep, toNamespacedPath, win32 } = path
