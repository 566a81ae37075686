import type { Loss } from '../history.ts'

/** Longer than any call is given to finish. */
export const WINDOW_MS = 60_000

export interface Step {
  start: number
  at: number
  value: number
}

/** Whether the lost primary can have answered this call after its replica was cut off. */
export const mayBeLost = ({ start, at }: Step, loss: Loss): boolean => at >= loss.cutAt && start <= loss.at

/** The highest value that had been acknowledged at each moment of the last `WINDOW_MS`. */
export class Floor {
  /** Rising in time and in value. */
  private steps: Step[] = []

  get latest(): Step | undefined {
    return this.steps.at(-1)
  }

  raise(step: Step): void {
    const { steps, latest } = this
    if (latest && step.value <= latest.value) return
    steps.push(step)
    while ((steps[1]?.at ?? step.at) < step.at - WINDOW_MS) steps.shift()
  }

  before(time: number): number {
    return this.steps.findLast(({ at }) => at < time)?.value ?? 0
  }

  /** When a higher value than this was first acknowledged. */
  outdatedAt(value: number): number | undefined {
    return this.steps.find((step) => step.value > value)?.at
  }

  lower(loss: Loss, kept: number): void {
    const { steps } = this
    this.steps = []
    for (const step of steps)
      this.raise(mayBeLost(step, loss) ? { ...step, value: Math.min(step.value, kept) } : step)
  }
}
