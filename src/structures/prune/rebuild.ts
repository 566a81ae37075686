/** Reads a key in small pieces, as the commands that would build it again. */
import type { Argument } from '../../redis/key.ts'
import type { Sender } from '../buckets/sender.ts'
import type { Command } from './export-file.ts'
import { BATCH, unlessDenied } from './survey.ts'

const STRING_PIECE = 262_144

export type StreamEntry = [id: Buffer, fields: Buffer[]]

export interface Piece {
  commands: Command[]
  elements: number
}

/** Redis gives each member before its score, and ZADD takes the score first. */
export const zaddOf = (name: Argument, flat: Buffer[]): Command => [
  'ZADD',
  name,
  ...flat.map((_, at) => flat[at ^ 1] as Buffer),
]

export const xaddsOf = (name: Argument, entries: StreamEntry[]): Command[] =>
  entries.map(([id, fields]) => ['XADD', name, id, ...fields])

/** The non-empty pages of one pass over a hash, set or sorted set. */
export async function* scanPages(sender: Sender, key: Argument, type: string): AsyncGenerator<Buffer[]> {
  let cursor = '0'
  do {
    const reply = await sender.call(`${type[0]}scan`, key, cursor, 'COUNT', String(BATCH))
    const [next, page] = reply as [Buffer, Buffer[]]
    if (page.length > 0) yield page
    cursor = String(next)
  } while (cursor !== '0')
}

/** `key` must not change meanwhile. The commands build `name`. */
export async function* piecesOf(
  sender: Sender,
  key: Argument,
  type: string,
  name: Argument,
): AsyncGenerator<Piece> {
  if (type === 'hash' || type === 'set' || type === 'zset') {
    for await (const page of scanPages(sender, key, type)) {
      const commands = [
        type === 'zset' ? zaddOf(name, page) : [type === 'set' ? 'SADD' : 'HSET', name, ...page],
      ]
      if (type === 'hash') commands.push(...(await fieldExpiries(sender, key, name, page)))
      yield { commands, elements: type === 'set' ? page.length : page.length / 2 }
    }
  } else if (type === 'list') {
    for (let at = 0; ; at += BATCH) {
      const items = (await sender.call('lrange', key, String(at), String(at + BATCH - 1))) as Buffer[]
      if (items.length === 0) return
      yield { commands: [['RPUSH', name, ...items]], elements: items.length }
    }
  } else if (type === 'string') {
    for (let at = 0; ; at += STRING_PIECE) {
      const piece = (await sender.call('getrange', key, String(at), String(at + STRING_PIECE - 1))) as Buffer
      yield { commands: [[at === 0 ? 'SET' : 'APPEND', name, piece]], elements: piece.length }
      if (piece.length < STRING_PIECE) return
    }
  } else if (type === 'stream') {
    yield* streamPieces(sender, key, name)
  } else {
    yield { commands: [['RESTORE', name, '0', (await sender.call('dump', key)) as Buffer]], elements: 0 }
  }
}

const withoutFieldExpiry = new WeakSet<Sender>()

async function fieldExpiries(
  sender: Sender,
  key: Argument,
  name: Argument,
  page: Buffer[],
): Promise<Command[]> {
  if (withoutFieldExpiry.has(sender)) return []
  const fields = page.filter((_, at) => at % 2 === 0)
  const times = await unlessDenied(
    sender.call('hpexpiretime', key, 'FIELDS', String(fields.length), ...fields),
  )
  if (!times) withoutFieldExpiry.add(sender)
  return ((times ?? []) as number[]).flatMap((time, at) =>
    time > 0 ? [['HPEXPIREAT', name, String(time), 'FIELDS', '1', fields[at] as Buffer]] : [],
  )
}

async function* streamPieces(sender: Sender, key: Argument, name: Argument): AsyncGenerator<Piece> {
  for (let from = '-'; ; ) {
    const entries = (await sender.call('xrange', key, from, '+', 'COUNT', String(BATCH))) as StreamEntry[]
    if (entries.length === 0) break
    yield { commands: xaddsOf(name, entries), elements: entries.length }
    from = `(${entries.at(-1)?.[0]}`
  }
  for (const group of (await sender.call('xinfo', 'groups', key)) as Buffer[][]) {
    const field = (title: string) =>
      group[group.findIndex((it, at) => at % 2 === 0 && String(it) === title) + 1] as Buffer
    yield {
      commands: [['XGROUP', 'CREATE', name, field('name'), field('last-delivered-id'), 'MKSTREAM']],
      elements: 0,
    }
  }
}
