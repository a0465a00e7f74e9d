// Node's two queues, for a browser. As in Node, all ticks run as one step, with no promise's
// callback between them: streams rely on that to keep their writes in order.

type Task = (...args: never[]) => void

let ticks: (() => void)[] = []

function runTicks(): void {
  while (ticks.length > 0) {
    const due = ticks
    ticks = []
    due.forEach(runReporting)
  }
}

/** What one task throws is uncaught, and the others still run. */
function runReporting(task: () => void): void {
  try {
    task()
  } catch (error) {
    queueMicrotask(() => {
      throw error
    })
  }
}

/** process.nextTick. */
export function nextTick(task: Task, ...args: unknown[]): void {
  if (ticks.length === 0) queueMicrotask(runTicks)
  ticks.push(() => task(...(args as never[])))
}

/** Returns a function that runs each task in a turn of its own, in order, and its ticks right after it. */
export function taskQueue(): (task: () => void) => void {
  const tasks = new Map<number, () => void>()
  const { port1, port2 } = new MessageChannel()
  let queued = 0
  port1.onmessage = ({ data: number }) => {
    const task = tasks.get(number)!
    tasks.delete(number)
    runReporting(task)
    runTicks()
  }
  return (task) => {
    queued++
    tasks.set(queued, task)
    port2.postMessage(queued)
  }
}
