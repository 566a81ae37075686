/** How one command of a pipeline ended. */
export type PipelineResult = [error: Error | null, value?: unknown]

export function resultOf(promise: Promise<unknown>): Promise<PipelineResult> {
  return promise.then(
    (value) => [null, value],
    (error) => [error],
  )
}

/** Fills the gaps in `results` with `answers`, in order. */
export function merge(
  results: readonly (PipelineResult | undefined)[],
  answers: readonly PipelineResult[],
): PipelineResult[] {
  let taken = 0
  return results.map((result) => result ?? (answers[taken++] as PipelineResult))
}
