import type { Clock } from '../base/clock.ts'

/** Runs a task once. Returns the function that cancels it. */
export function after(clock: Clock, ms: number, task: () => void): () => void {
  const cancel = clock.every(ms, () => {
    cancel()
    task()
  })
  return cancel
}

/** One listener for each signal, since Node warns of a leak at the eleventh. */
const listeners = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>()

/** Rejects with the signal's reason as soon as it is aborted. The work goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work
  const waiting = listeners.get(signal) ?? listen(signal)
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason)
    waiting.add(reject)
    work.then(resolve, reject).finally(() => waiting.delete(reject))
  })
}

function listen(signal: AbortSignal): Set<(reason: unknown) => void> {
  const waiting = new Set<(reason: unknown) => void>()
  listeners.set(signal, waiting)
  signal.addEventListener('abort', () => {
    for (const reject of waiting) reject(signal.reason)
  })
  return waiting
}
