import { systemClock } from '../../src/base/clock.ts'

/** Runs with real time, as the TTLs in Redis do, and can also jump ahead without firing a timer. */
export function skippingClock() {
  let skipped = 0
  const tasks = new Set<() => void>()
  return {
    now: () => systemClock.now() + skipped,
    every(ms: number, task: () => void) {
      const stop = systemClock.every(ms, task)
      tasks.add(task)
      return () => {
        tasks.delete(task)
        stop()
      }
    },
    skip(ms: number) {
      skipped += ms
    },
    /** Fires every repeating task now. */
    tick() {
      for (const task of tasks) task()
    },
  }
}
