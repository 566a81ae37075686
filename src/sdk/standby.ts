import type { Engine } from '../engine/engine.ts'
import { answerWith, type Substitute } from '../engine/overload/degrader.ts'
import { patienceFor } from '../engine/overload/protected-read.ts'
import { isUnavailable } from '../redis/errors.ts'
import type { Applicant } from './admission.ts'
import { type PipelineResult, resultOf } from './results.ts'

/**
 * Gives the reads of a pipeline that Redis fails to answer what a single read would get. A pipeline ends as a
 * whole, so one that is only slow is given up on if each of its commands has another answer.
 */
export function withStandby(
  { gate, clock }: Engine,
  applicants: readonly Applicant[],
  sent: Promise<PipelineResult[]>,
): Promise<PipelineResult[]> {
  const patience = applicants.map(({ call }) => patienceFor(call))
  const settings = patience.filter((each) => each !== undefined)
  const [first] = settings
  if (!first) return sent
  const substituteAt = (index: number): Substitute | undefined =>
    patience[index] && applicants[index]?.substitute()

  return new Promise((resolve, reject) => {
    const deadline = {
      at: clock.now() + settings.reduce((longest, { slow }) => Math.max(longest, slow), 0),
      expire(): void {
        const substitutes = applicants.map((_, index) => substituteAt(index))
        if (!substitutes.every((each) => each !== undefined)) return
        const error = gate.judge.tooSlow(applicants[0]?.call.keys[0] ?? '', first.openFor)
        resolve(Promise.all(substitutes.map((substitute) => resultOf(answerWith(substitute, error)))))
        answered = true
      },
    }
    let answered = false
    const mend = (result: PipelineResult, index: number): PipelineResult | Promise<PipelineResult> => {
      const [error] = result
      const substitute = error && isUnavailable(error) && substituteAt(index)
      return substitute ? resultOf(answerWith(substitute, error)) : result
    }
    gate.deadlines.add(deadline)
    sent
      .finally(() => gate.deadlines.cancel(deadline))
      .then((results) => answered || resolve(Promise.all(results.map(mend))), reject)
  })
}
