export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/** Waits for a condition, for as long as a loaded machine may need. */
export async function until(condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(5)) {
    if (Date.now() > deadline) throw new Error(`it never came true: ${condition}`)
  }
}
