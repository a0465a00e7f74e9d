// scripts/build.ts makes go.js from the wasm_exec.js of the Go that compiles the engine.

export interface Go {
  importObject: WebAssembly.Imports
  env: Record<string, string>
  exit(code: number): void
  run(instance: WebAssembly.Instance): Promise<void>
}

export function loadGo<Timer>(
  globals: object,
  fs: { writeSync(fd: number, data: Uint8Array): void },
  setTimeout: (run: () => void, ms: number) => Timer,
  clearTimeout: (timer: Timer) => void,
): Go
