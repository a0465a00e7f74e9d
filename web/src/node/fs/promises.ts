import { promises } from '../fs.js'

export default promises
export const {
  access, appendFile, chmod, chown, constants, copyFile, cp, glob, lchown, link, lstat, lutimes, mkdir, mkdtemp, open, opendir, readdir,
  readFile, readlink, realpath, rename, rm, rmdir, stat, statfs, symlink, truncate, unlink, utimes, watch, writeFile,
  lchmod, mkdtempDisposable,
} = promises as typeof promises & { mkdtempDisposable: unknown }
