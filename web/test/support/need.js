/** A test's `skip`: false if the condition holds, and else the reason. In CI, nothing may be missing. */
export function need(condition, what) {
  if (condition) return false
  if (process.env.CI) throw new Error(`the tests need ${what}`)
  return `needs ${what}`
}
