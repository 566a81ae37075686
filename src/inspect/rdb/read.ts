import { HeatsinkError } from '../../base/errors.ts'
import { Fault } from './fault.ts'
import { Input } from './input.ts'
import { Parser } from './parser.ts'
import type { RdbKey, RdbOptions, RdbSummary } from './types.ts'

export { RdbError } from './fault.ts'
export type { RdbInfo, RdbKey, RdbOptions, RdbSummary } from './types.ts'

/**
 * Streams one dump, and calls `onKey` for each key in it. The checksum comes last, so the keys can be trusted
 * only once this resolves. A chunk is not used after the next has been asked for, so a source may reuse it.
 */
export async function readRdb(
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  onKey: (key: RdbKey) => void,
  { onStart, signal }: RdbOptions = {},
): Promise<RdbSummary> {
  const input = new Input()
  const parser = new Parser(input, onKey, onStart)
  const steps = parser.run()
  try {
    for await (const chunk of source) {
      signal?.throwIfAborted()
      if (!(chunk instanceof Uint8Array))
        throw new HeatsinkError(
          'INVALID_ARGUMENT',
          'A dump is read as bytes. Open its stream with no encoding.',
        )
      for (let rest: Uint8Array = chunk; rest.length > 0; ) {
        rest = input.fill(rest)
        if (!input.low) steps.next()
      }
    }
    // The parser finishes only now, and an input that has ended is never low.
    input.ended = true
    return steps.next().value as RdbSummary
  } catch (error) {
    throw error instanceof Fault ? parser.locate(error) : error
  }
}
