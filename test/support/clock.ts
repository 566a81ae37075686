/** A clock for `attachIn` that moves only when told to. */
export function manualClock(start = 1000) {
  let now = start
  const timers = new Set<{ ms: number; task: () => void; due: number }>()
  return {
    now: () => now,
    every(ms: number, task: () => void) {
      const timer = { ms, task, due: now + ms }
      timers.add(timer)
      return () => void timers.delete(timer)
    },
    /** Moves time on, running each timer at the moment that it is due. */
    advance(ms: number) {
      const end = now + ms
      for (;;) {
        const [next] = [...timers].sort((a, b) => a.due - b.due)
        if (!next || next.due > end) break
        now = Math.max(now, next.due)
        next.due = now + next.ms
        next.task()
      }
      now = end
    },
    /** Moves time on without running timers, as in a process that is blocked. */
    jump(ms: number) {
      now += ms
    },
    get timers() {
      return timers.size
    },
  }
}

/** Uniform in [0, 1), and the same for the same seed: a Weyl sequence through an integer hash. */
export function seededRandom(seed = 1) {
  let state = seed | 0
  return () => {
    state = (state + 0x9e3779b9) | 0
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b)
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32
  }
}
