// Records that are not keys.

import type { Dump, RecordReader } from './dump.ts'
import { corrupt } from './fault.ts'
import type { Steps } from './input.ts'
import { readName } from './strings.ts'

const MAX_AUX_FIELDS = 256
const MAX_AUX_BYTES = 1024
/** Script bodies are the user's data, and slot sizes come by the thousand. */
const UNKEPT_AUX = ['lua', 'slot-info']
const MAX_DB = 2 ** 31 - 1

export function* readAux({ input, aux }: Dump): Steps {
  const name = yield* readName(input, input.stringHead(), MAX_AUX_BYTES)
  if (input.low) yield
  if (aux.size === MAX_AUX_FIELDS || UNKEPT_AUX.includes(name)) input.skipString()
  else aux.set(name, yield* readName(input, input.stringHead(), MAX_AUX_BYTES))
}

export function selectDb(dump: Dump): undefined {
  dump.db = dump.input.length()
  if (dump.db > MAX_DB) throw corrupt('a database number is out of range')
}

export function readExpiryMs(dump: Dump): undefined {
  const time = dump.input.int64()
  dump.expiresAt = time === -1 ? undefined : time
}

export function readExpirySeconds(dump: Dump): undefined {
  dump.expiresAt = dump.input.int32() * 1000
}

export function readIdleTime(dump: Dump): undefined {
  dump.idleSeconds = dump.input.length()
}

export function readFrequency(dump: Dump): undefined {
  dump.frequency = dump.input.byte()
}

export function skipNumbers(count: number): RecordReader {
  return ({ input }) => {
    input.skipLengths(count)
  }
}

export function skipFunctions({ input }: Dump): undefined {
  input.skipString()
}

/** From the release candidates of Redis 7.0: a name, an engine, perhaps a description, and the code. */
export function* skipEarlyFunctions({ input }: Dump): Steps {
  input.skipString()
  if (input.low) yield
  input.skipString()
  if (input.low) yield
  if (input.length() > 0) input.skipString()
  if (input.low) yield
  input.skipString()
}

/** A migration's name, and the ranges of slots that it brings in. */
export function* skipSlotImport({ input }: Dump): Steps {
  input.skipString()
  if (input.low) yield
  for (let ranges = input.length(); ranges > 0; ranges--) {
    if (input.low) yield
    input.skipLengths(2)
  }
}
