// Hashes whose field names are held once, in a template that they share. The names are charged to no key.

import { allocated } from './allocator.ts'
import { packed } from './compact-values.ts'
import type { Dump } from './dump.ts'
import { corrupt, unknown } from './fault.ts'
import type { Input, Steps } from './input.ts'
import { countEntries, LISTPACK, UNCOUNTED, walkEntries } from './packed.ts'
import type { RdbKey } from './types.ts'

const MAX_TEMPLATES = 2_000_000
const PACKED_NAMES = 0
const LISTED_NAMES = 1

/** The first entry is the template's id. */
export const readPackedValues = packed(LISTPACK, { extra: 1 })

export function* readTemplate({ input, templates }: Dump): Steps {
  if (templates.size === MAX_TEMPLATES) throw unknown(`more than ${MAX_TEMPLATES} hash templates`)
  const id = input.length()
  templates.set(id, yield* skipListedNames(input))
}

export function readListedValues(dump: Dump, key: RdbKey): Steps {
  const count = dump.templates.get(dump.input.length())
  if (count === undefined) throw corrupt('a hash uses a template that was not defined')
  return readValues(dump, key, count)
}

export function* readNamesAndPackedValues(dump: Dump, key: RdbKey): Steps {
  yield* skipNames(dump.input)
  if (dump.input.low) yield
  yield* readPackedValues(dump, key) ?? []
}

export function* readNamesAndListedValues(dump: Dump, key: RdbKey): Steps {
  yield* readValues(dump, key, yield* skipNames(dump.input))
}

function* readValues({ input, memory }: Dump, key: RdbKey, count: number): Steps {
  for (let left = count; left > 0; left--) {
    if (input.low) yield
    key.bytes += memory.string(input.skipString())
  }
  key.elements = count
  key.bytes += allocated(8 * (count + 1))
}

/** Returns how many there are. */
function* skipNames(input: Input): Steps<number> {
  const form = input.length()
  if (form === LISTED_NAMES) return yield* skipListedNames(input)
  if (form !== PACKED_NAMES) throw corrupt("a hash's field names are in no known form")
  const length = input.stringHead()
  const count = countEntries(input, length, LISTPACK)
  return count === UNCOUNTED ? yield* walkEntries(input, length, LISTPACK) : count
}

function* skipListedNames(input: Input): Steps<number> {
  const count = input.length()
  for (let left = count; left > 0; left--) {
    if (input.low) yield
    input.skipString()
  }
  return count
}
