export function check(ok) {
  if (!ok) throw new Error('a result is wrong')
}

/** In milliseconds. */
export async function timed(work) {
  const start = performance.now()
  await work()
  return performance.now() - start
}
