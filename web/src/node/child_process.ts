import { createChildProcess } from '../child-process.js'
import { installed } from '../installed.js'

const childProcess = createChildProcess(installed)

export default childProcess
export const { ChildProcess, exec, execFile, execFileSync, execSync, fork, spawn, spawnSync } = childProcess
