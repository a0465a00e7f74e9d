export const { performance, PerformanceObserver } = globalThis

export default { performance, PerformanceObserver }
