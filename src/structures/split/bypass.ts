import { commandSpec, keysOf } from '../../redis/commands.ts'
import { type Argument, type Key, toKey } from '../../redis/key.ts'
import { Names } from '../buckets/layout.ts'

/** They work on the marker as they did on the plain key, and so does the sink's own check of it. */
const HARMLESS = new Set(['type', 'exists', 'ttl', 'pttl', 'getrange'])

/** Tells whether a command that Redis saw uses the key directly. The sink's scripts also name its record. */
export function bypassesSink(key: Key): (name: string, args: readonly Argument[]) => boolean {
  const record = toKey(new Names(key).record)
  return (name, args) => {
    if (HARMLESS.has(name)) return false
    const keys = keysOf(commandSpec(name), args)
    return keys.includes(key) && !keys.includes(record)
  }
}
