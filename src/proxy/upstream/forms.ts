import type { Form } from '../../engine/link.ts'
import { commandSpec, SHAREABLE_READS } from '../../redis/commands.ts'
import { bulk, integer, type Raw, type Wire } from '../../redis/resp/wire.ts'

/** The bytes that a large reply was parsed from, so that it need not be encoded again. */
export const SOURCES: WeakMap<object, Wire> = new WeakMap()

const SETS = /^(smembers|sinter|sunion|sdiff)$/

/** Gives back the bytes that Redis sent, which the command and the protocol decide together with the value. */
function encoderFor(name: string, protocol: 2 | 3): (raw: Raw) => Wire {
  const typed = protocol === 3
  const nil = typed ? '_\r\n' : '$-1\r\n'
  const scores = typed && /^zm?score$/.test(name)
  const encode = (raw: Raw, isScore: boolean, depth: number): Wire => {
    if (raw === null) return nil
    if (typeof raw === 'number') return integer(raw)
    if (!Array.isArray(raw))
      return name === 'type' ? `+${raw}\r\n` : isScore ? `,${raw}\r\n` : bulk(raw as Buffer)
    const head =
      typed && name === 'hgetall'
        ? `%${raw.length / 2}`
        : `${typed && SETS.test(name) ? '~' : '*'}${raw.length}`
    // Only a range WITHSCORES nests, as pairs of a member and its score.
    return `${head}\r\n${raw.map((item, at) => encode(item, scores || (depth === 1 && at === 1), depth + 1)).join('')}`
  }
  return (raw) => encode(raw, scores, 0)
}

/** A read's value is its reply as bytes. An MGET's is one reply for each key, so that memory can give some. */
function formFor(name: string, protocol: 2 | 3): Form {
  const encode = encoderFor(name, protocol)
  return {
    id: name,
    spec: commandSpec(name) as Form['spec'],
    binary: false,
    isPlain: () => true,
    keepsArguments: () => true,
    decode:
      name === 'mget'
        ? (raw) => (raw as Raw[]).map(encode)
        : (raw) => SOURCES.get(raw as object) ?? encode(raw as Raw),
  }
}

const formsFor = (protocol: 2 | 3): Map<string, Form> =>
  new Map(SHAREABLE_READS.map((name) => [name, formFor(name, protocol)]))

export const FORMS: Record<2 | 3, Map<string, Form>> = { 2: formsFor(2), 3: formsFor(3) }
