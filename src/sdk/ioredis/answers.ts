import type { Answer } from '../../engine/overload/call.ts'
import type { Raw } from '../../redis/resp/wire.ts'
import type { Client } from './types.ts'

/** An answer as this connection's parser would have given it, had Redis sent it. */
export function asParsed({ raw, strings }: Answer, connection: Client | undefined): unknown {
  const { stringNumbers, replyMapping } = connection?.options ?? {}
  const doubles = strings === 'double' && connection?.condition?.protocol === 3
  const parse = (item: Raw): unknown => {
    if (Array.isArray(item)) return item.map(parse)
    if (typeof item === 'number') return stringNumbers ? String(item) : item
    if (item === null || !doubles) return item
    if (stringNumbers) return String(item)
    return replyMapping === 'resp3' ? Number(String(item).replace('inf', 'Infinity')) : item
  }
  return parse(raw)
}
