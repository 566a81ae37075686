import { HeatsinkError } from '../../base/errors.ts'
import { Fault } from './fault.ts'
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
  const parser = new Parser(onKey, onStart)
  try {
    for await (const chunk of source) {
      signal?.throwIfAborted()
      if (!(chunk instanceof Uint8Array))
        throw new HeatsinkError(
          'INVALID_ARGUMENT',
          'A dump is read as bytes. Open its stream with no encoding.',
        )
      parser.push(chunk)
    }
    return parser.end()
  } catch (error) {
    throw error instanceof Fault ? parser.locate(error) : error
  }
}
