import { escapeGlob } from '../../policy/glob.ts'
import { type Key, printKey } from '../../redis/key.ts'
import { DEFAULT_THRESHOLDS, type Measured } from './grade.ts'
import { shellQuote, showKey } from './text.ts'
import type { Remedy } from './types.ts'

const MAX_BUCKETS = 1024

/** By type: the commands that read all of it, those that read a page, and a better model. */
const COLLECTIONS: Record<string, [whole: string, paged: string, remodel: string]> = {
  hash: ['HGETALL, HKEYS and HVALS', 'HSCAN or HMGET', 'Give each entity a key and a TTL of its own.'],
  set: [
    'SMEMBERS, SUNION and SINTER',
    'SSCAN or SISMEMBER',
    'To count, use a HyperLogLog; for ids, a bitmap.',
  ],
  zset: [
    'ZRANGE 0 -1',
    'ZRANGE with LIMIT',
    'Keep only the ranks that are shown, and the rest in a database.',
  ],
  list: ['LRANGE 0 -1', 'LRANGE over short ranges', 'For a queue or a log, use a stream with MAXLEN.'],
  stream: ['XRANGE - +', 'XRANGE with COUNT', 'Put ids in the entries, and payloads elsewhere.'],
}

/** The types that `heatsink split` takes, and the calls that read them afterwards. */
const STRUCTURES: Record<string, string> = { hash: 'hash', set: 'set', zset: 'leaderboard' }

export interface RemedyTarget extends Measured {
  key: Key
  db?: number
}

/**
 * What to do about a big key, cheapest first. `url` is a deployment's printable one; without it the commands
 * read $REDIS_URL.
 */
export function remediesFor(target: RemedyTarget, url?: string, limits = DEFAULT_THRESHOLDS): Remedy[] {
  const command = (name: string, flags = '') => commandFor(name, target, url, flags)
  const remove: Remedy = {
    kind: 'delete',
    advice: 'If it is no longer needed, delete it without blocking: never with DEL.',
    command: command('remove'),
  }
  const archive: Remedy = {
    kind: 'archive',
    advice: 'Move what is rarely read to a database or object store.',
  }
  const collection = COLLECTIONS[target.type]
  if (!collection) {
    const parts = target.type === 'string' ? 'GETRANGE' : "the module's own commands"
    return [
      {
        kind: 'page',
        advice: `Stop reading all of it for each request: read the part in use, with ${parts}.`,
      },
      {
        kind: 'split',
        advice: 'Split it by tenant, date or section, so that a request reads one small key.',
      },
      remove,
      { kind: 'remodel', advice: 'Drop unused fields, compress it, or store its fields in a hash.' },
      archive,
    ]
  }

  const [whole, paged, remodel] = collection
  const ordered = target.type !== 'hash' && target.type !== 'set'
  const structure = STRUCTURES[target.type]
  const elements = target.elements ?? limits.elements
  // As many elements as stay under both thresholds.
  const fit = Math.max(
    1,
    Math.min(limits.elements, Math.floor((elements * limits.collectionBytes) / target.bytes)),
  )
  const buckets = Math.min(MAX_BUCKETS, 2 ** Math.max(1, Math.ceil(Math.log2((2 * elements) / fit))))
  return [
    { kind: 'guard', advice: `Stop whole-collection reads: ${whole}.`, rule: guardRule(target.key, fit) },
    { kind: 'page', advice: `Read it a page at a time, with ${paged}.` },
    !structure
      ? { kind: 'split', advice: 'Split it by tenant or date, so that old parts can expire whole.' }
      : {
          kind: 'split',
          advice: `Split it by tenant or date, or into buckets that sink.${structure}() reads.`,
          command: command('split', ` --buckets ${buckets}`),
        },
    ordered
      ? {
          kind: 'cap',
          advice: 'Cap it, if the rest can be lost.',
          command: command('trim', ` --keep ${fit}`),
        }
      : { kind: 'cap', advice: 'Cap it: remove old elements as new ones are added, and give it a TTL.' },
    remove,
    { kind: 'remodel', advice: remodel },
    archive,
  ]
}

function commandFor(name: string, { key, db = 0 }: RemedyTarget, url: string | undefined, flags: string) {
  // In a Sentinel URL the first part of the path is the primary's name, which may be a number too.
  const namesDb = url && url.split('/').length > (url.includes('+sentinel:') ? 4 : 3)
  const path = db && !namesDb ? `/${db}` : ''
  const operands = `${url ? shellQuote(url + path) : `"$REDIS_URL${path}"`} ${shellQuote(showKey(printKey(key)))}`
  return key.startsWith('-')
    ? `heatsink ${name}${flags} -- ${operands}`
    : `heatsink ${name} ${operands}${flags}`
}

function guardRule(key: Key, maxElements: number): string {
  // Escapes that JSON and YAML share keep the name on one line, and as text.
  const match = JSON.stringify(escapeGlob(key)).replace(/[^ -~\p{L}]/gu, (char) =>
    char.length > 1 ? char : `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
  return `- { match: ${match}, guard: { maxElements: ${maxElements} } }`
}
