import { performance } from 'node:perf_hooks'
import { clearInterval, setImmediate, setInterval } from 'node:timers'

export interface Clock {
  /** Monotonic milliseconds. */
  now(): number
  /** Repeats a task without keeping the process alive. Returns the function that stops it. */
  every(ms: number, task: () => void): () => void
}

// Captured at load, so that an application's fake timers cannot strand a waiting read.
const immediate = setImmediate
const repeat = setInterval
const cancel = clearInterval

export const systemClock: Clock = {
  now: performance.now.bind(performance),
  every(ms: number, task: () => void): () => void {
    const timer = repeat(task, ms).unref()
    return () => cancel(timer)
  },
}

/** Runs a task once the event loop has handled the I/O that is ready now. */
export function afterIo(task: () => void): void {
  immediate(task)
}
