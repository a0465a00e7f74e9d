// The demo's Worker. Past open and install, it is ordinary code for Node.
import 'vfsmirror/globals'
import { spawn, type ChildProcess } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { install, open, remove, type Session } from 'vfsmirror'

const workspace = '/workspace'
const largestText = 1 << 20
const longestListing = 500
const longestOutput = 100_000 // characters of one command that the page gets

const starters = {
  'README.md': `# Welcome

These files live in memory, and in this browser's private file system.
There is no server behind them, and no save button.

TIP: type here, reload the page, and it is all still there.
TIP: run  sed -i 1s/Welcome/Hello/ README.md  below, and watch this text.
TIP: switch the terminal to read-only, and try that again.
`,
  'src/hello.sh': '#!/bin/bash\nfor name in "${@:-world}"; do\n  echo "Hello, $name"\ndone\n',
  'src/settings.json': '{\n  "theme": "system"\n}\n',
}

const grants: Record<string, string[] | undefined> = {
  'read-only': ['--ro', '/', '--rw', '/dev/null'],
  'workspace-write': ['--ro', '/', '--rw', '/dev/null', '--rw', '/tmp', '--rw', workspace],
}

export interface Notices {
  events: { type: string; path: string }[]
  output: { kind: string; text: string }
  status: { saving: boolean; error?: string; bytes: number }
}

export interface Row {
  path: string
  depth: number
  isDirectory?: boolean
  note?: string
  disabled?: boolean
}

const notify = <K extends keyof Notices>(notice: K, value: Notices[K]) => postMessage({ notice, value })

let session: Session
let running: ChildProcess | undefined
let statusTimer: ReturnType<typeof setTimeout> | undefined

function reportStatus() {
  const { pendingBytes, lastError: error, storeBytes } = session.status()
  notify('status', { saving: pendingBytes > 0, error: error?.message, bytes: storeBytes })
  clearTimeout(statusTimer)
  if (pendingBytes > 0) statusTimer = setTimeout(reportStatus, 100)
}

function reportEvents() {
  const events: Notices['events'] = []
  fs.watch('/', { recursive: true }, (type, name) => {
    if (events.push({ type, path: `/${name ?? ''}` }) > 1) return
    setTimeout(() => (notify('events', events.splice(0).slice(-longestListing)), reportStatus()), 20)
  })
}

function* rows(dir: string, depth: number, expanded: Set<string>): Generator<Row> {
  const entries = fs.readdirSync(dir, { withFileTypes: true }).sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory()))
  for (const entry of entries.slice(0, longestListing)) {
    const row = { path: path.join(dir, entry.name), depth, isDirectory: entry.isDirectory() }
    if (!fs.lstatSync(row.path, { throwIfNoEntry: false })) yield { path: row.path, depth, note: 'not UTF-8', disabled: true }
    else if (entry.isSymbolicLink()) yield { ...row, note: `→ ${fs.readlinkSync(row.path)}` }
    else if (row.isDirectory && expanded.has(row.path)) yield* [row, ...rows(row.path, depth + 1, expanded)]
    else yield row
  }
  if (entries.length > longestListing) yield { path: path.join(dir, '…'), depth, note: `${entries.length - longestListing} more`, disabled: true }
}

const calls = {
  async start() {
    install((session = await open({ name: 'demo', shell: true })))
    if (session.created) {
      for (const [name, text] of Object.entries(starters)) calls.create(name, text)
      fs.chmodSync(`${workspace}/src/hello.sh`, 0o755)
    }
    reportEvents()
    reportStatus()
  },

  forget: () => remove({ name: 'demo' }),
  tree: (expanded: Set<string>) => [...rows('/', 0, expanded)],
  remove: (file: string) => fs.rmSync(file),
  exportTar: () => session.exportTar(),
  stop: () => void running?.kill('SIGINT'),

  /** A file's text, or why the editor cannot have it. */
  read(file: string): { text: string } | { refusal: string } {
    try {
      const stats = fs.statSync(file, { throwIfNoEntry: false })
      if (!stats?.isFile()) return { refusal: stats ? 'This leads to a directory.' : 'There is no such file.' }
      if (stats.size > largestText) return { refusal: 'This file is too large to edit here.' }
      const bytes = fs.readFileSync(file)
      const text = bytes.toString()
      // A text area would change these on the first keystroke.
      return /[\0\r]/.test(text) || !bytes.equals(Buffer.from(text)) ? { refusal: 'This file is binary, or has CR line ends.' } : { text }
    } catch (error) {
      return { refusal: (error as Error).message }
    }
  },

  write(file: string, text: string) {
    fs.writeFileSync(file, text)
    reportStatus()
  },

  create(name: string, text = ''): string {
    const file = path.resolve(workspace, name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, text, { flag: 'wx' })
    return file
  },

  /** Each line has a shell of its own, which names its last directory after a NUL on stderr. */
  run(line: string, mode: string, cwd: string): Promise<{ status: string; cwd: string }> {
    while (!fs.existsSync(cwd)) cwd = path.dirname(cwd)
    const mark = `\0${crypto.randomUUID()}`
    const shell = ['bash', '-c', `trap 'printf "\\0%s" "${mark.slice(1)}$PWD" >&2' EXIT; ${line}`]
    const [command, ...args] = grants[mode] ? ['landlock-run', ...grants[mode], '--', ...shell] : shell
    const child = (running = spawn(command, args, { cwd, env: { HOME: workspace, PATH: '/usr/bin' }, stdio: ['ignore', 'pipe', 'pipe'] }))
    let room = longestOutput
    for (const kind of ['stdout', 'stderr'] as const) {
      child[kind].setEncoding('utf8').on('data', (chunk: string) => {
        const [text, dir] = chunk.split(mark)
        cwd = dir ?? cwd
        if (room < 0) return
        notify('output', { kind, text: text.slice(0, room) })
        if ((room -= text.length) < 0) notify('output', { kind: 'note', text: '\n(the rest of the output is not shown)\n' })
      })
    }
    child.on('close', reportStatus)
    child.on('error', (error) => notify('output', { kind: 'stderr', text: `${error.message}\n` }))
    return new Promise((resolve) => child.on('close', (code, signal) => resolve({ status: signal ? 'stopped' : code ? `exit ${code}` : '', cwd })))
  },
}

export type Calls = typeof calls

onmessage = async ({ data: { name, args }, ports: [port] }) => {
  try {
    port.postMessage({ value: await (calls[name as keyof Calls] as (...args: unknown[]) => unknown)(...args) })
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException
    port.postMessage({ error: { message, code } })
  }
}
