import { createFs } from '../fs/index.js'
import { installed } from '../installed.js'

const fs = createFs(() => installed().tree)

export default fs
export const {
  access, accessSync, appendFile, appendFileSync, chmod, chmodSync, chown, chownSync, close, closeSync, copyFile, copyFileSync,
  cp, cpSync, exists, existsSync, fchmod, fchmodSync, fchown, fchownSync, fdatasync, fdatasyncSync, fstat, fstatSync, fsync,
  fsyncSync, ftruncate, ftruncateSync, futimes, futimesSync, lchown, lchownSync, link, linkSync, lstat, lstatSync, lutimes,
  lutimesSync, mkdir, mkdirSync, mkdtemp, mkdtempSync, mkdtempDisposableSync, open, openSync, opendir, opendirSync, read, readSync, readdir, readdirSync,
  readFile, readFileSync, readlink, readlinkSync, readv, readvSync, realpath, realpathSync, rename, renameSync, rm, rmSync, rmdir,
  rmdirSync, stat, statSync, statfs, statfsSync, symlink, symlinkSync, truncate, truncateSync, unlink, unlinkSync, utimes,
  utimesSync, write, writeSync, writeFile, writeFileSync, writev, writevSync, constants, createReadStream, createWriteStream,
  glob, globSync, openAsBlob, promises, unwatchFile, watch, watchFile, Dir, Dirent, FSWatcher, ReadStream, Stats, StatWatcher, WriteStream,
  FileReadStream, FileWriteStream, _toUnixTimestamp,
} = fs as typeof fs & Record<'mkdtempDisposableSync' | 'FileReadStream' | 'FileWriteStream' | '_toUnixTimestamp', unknown>
