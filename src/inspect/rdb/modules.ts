import type { Dump } from './dump.ts'
import { corrupt, unknown } from './fault.ts'
import type { Input, Steps } from './input.ts'
import type { RdbKey } from './types.ts'

const TAGS = { end: 0, signed: 1, unsigned: 2, float: 3, double: 4, string: 5 }
const LENGTH_64 = 0x81
const CLASS_SPEC_BYTES = 4

/** Skips what a module saved, which is a run of tagged items. Returns the size of their data. */
function* skipItems(input: Input): Steps<number> {
  for (let bytes = 0; ; ) {
    if (input.low) yield
    const tag = input.length()
    if (tag === TAGS.end) return bytes
    if (tag > TAGS.string) throw corrupt("a module's data has an item of no known kind")
    if (tag === TAGS.string) {
      bytes += input.skipString()
      continue
    }
    const size = tag === TAGS.float ? 4 : 8
    if (tag === TAGS.signed || tag === TAGS.unsigned) input.skipLengths(1)
    else input.skip(size)
    bytes += size
  }
}

/** A type's id is its nine-letter name in URL-safe Base64, then ten bits of version. */
function readTypeName(input: Input): string {
  const id = Buffer.alloc(8)
  if (input.bytes[input.at] === LENGTH_64) input.bytes.copy(id, 0, input.take(9) + 1, input.at)
  else id.writeUInt32BE(input.length(), 4)
  return id.toString('base64url').slice(0, 9)
}

/** Only the module knows what its value takes in memory, so the size of what it saved stands in. */
export function* readModuleValue({ input }: Dump, key: RdbKey): Steps {
  key.type = readTypeName(input)
  key.elements = 1
  key.bytes += yield* skipItems(input)
}

export function refuseUntaggedValue({ input }: Dump): never {
  throw unknown(`a ${readTypeName(input)} value in a pre-release form that only its module can read`)
}

export function* skipModuleData({ input }: Dump): Steps {
  input.skipLengths(1)
  yield* skipItems(input)
}

/** What modules have attached to the next key. */
export function* skipKeyMetadata({ input }: Dump): Steps {
  for (let classes = input.length(); classes > 0; classes--) {
    input.skip(CLASS_SPEC_BYTES)
    yield* skipItems(input)
  }
}
