import { type Key, printKey } from '../../redis/key.ts'
import { splitOwnerOf } from '../../redis/split-owner.ts'
import { matchFor, shellQuote, showKey } from '../text.ts'
import { DEFAULT_THRESHOLDS, type Measured } from './grade.ts'
import type { Remedy } from './types.ts'

const MAX_BUCKETS = 1024
/** A key is big from a threshold on, and sizes are estimates, so remedies aim at this share of it. */
const HEADROOM = 0.8

/** Copies and the parts of structures, behind any `keyPrefix`. A command on one part would break the whole. */
const OWN_KEY = /heatsink:(?:[a-z]+:)?\{/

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

/** By type: the flag for each end that a trim can keep, and what stays. Only the key's owner can choose. */
const ENDS: Record<string, [flag: string, kept: string][]> = {
  list: [
    [' --end left', 'the left end, which is the newest if LPUSH fills it'],
    [' --end right', 'the right end, which is the newest if RPUSH fills it'],
  ],
  zset: [
    [' --end highest', 'the highest scores'],
    [' --end lowest', 'the lowest scores'],
  ],
  stream: [['', 'the newest entries']],
}

export interface RemedyTarget extends Measured {
  key: Key
  db?: number
}

/**
 * What to do about a big key, cheapest first. `url` is a deployment's printable one; without it the commands
 * read $REDIS_URL.
 */
export function remediesFor(target: RemedyTarget, url?: string, limits = DEFAULT_THRESHOLDS): Remedy[] {
  const own = ownKeyRemedy(target, url)
  if (own) return [own]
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
  const structure = STRUCTURES[target.type]
  const elements = target.elements ?? limits.elements
  // As many elements as stay under both thresholds.
  const most = Math.min(limits.elements, (elements * limits.collectionBytes) / target.bytes)
  const fit = Math.max(1, Math.floor(HEADROOM * most))
  const match = matchFor(target.key)
  const caps: Remedy[] = ENDS[target.type]?.map(([flag, kept], index) => ({
    kind: 'cap',
    advice: `${index ? 'Or' : 'Cap it, if the rest can be lost:'} keep ${kept}.`,
    command: command('trim', ` --keep ${fit}${flag}`),
  })) ?? [{ kind: 'cap', advice: 'Cap it: remove old elements as new ones are added, and give it a TTL.' }]
  const buckets = Math.min(MAX_BUCKETS, 2 ** Math.max(1, Math.ceil(Math.log2((2 * elements) / fit))))
  return [
    {
      kind: 'guard',
      advice: `Stop whole-collection reads: ${whole}.`,
      rule: match && `- { match: ${match}, guard: { maxElements: ${fit} } }`,
    },
    { kind: 'page', advice: `Read it a page at a time, with ${paged}.` },
    !structure
      ? { kind: 'split', advice: 'Split it by tenant or date, so that old parts can expire whole.' }
      : {
          kind: 'split',
          advice: `Split it by tenant or date, or into buckets that sink.${structure}() reads.`,
          command: command('split', ` --buckets ${buckets}`),
        },
    ...caps,
    remove,
    { kind: 'remodel', advice: remodel },
    archive,
  ]
}

/** The one remedy for a key that Heatsink itself keeps, and nothing for any other. */
export function ownKeyRemedy(target: RemedyTarget, url?: string): Remedy | undefined {
  if (!OWN_KEY.test(target.key)) return undefined
  const key = splitOwnerOf(target.key)
  if (key === undefined) {
    const advice =
      'Heatsink keeps it for the key or structure that it names. Make that smaller, and leave this key alone.'
    return { kind: 'remodel', advice }
  }
  return {
    kind: 'split',
    advice: 'It is a part of a split key, so leave it alone, and give that key more buckets.',
    command: commandFor('split', { ...target, key }, url, ''),
  }
}

/** The URL of the key's db, as a word for the shell. */
function urlWord(url: string | undefined, db: number): string {
  // The variable may name another db, in which the same name is another key.
  if (!url) return `"\${REDIS_URL%/[0-9]}/${db}"`
  // In a Sentinel URL the first part of the path is the primary's name, which may be a number too.
  const namesDb = url.split('/').length > (url.includes('+sentinel:') ? 4 : 3)
  return shellQuote(db && !namesDb ? `${url}/${db}` : url)
}

function commandFor(name: string, { key, db = 0 }: RemedyTarget, url: string | undefined, flags: string) {
  const operands = `${urlWord(url, db)} ${shellQuote(showKey(printKey(key)))}`
  return key.startsWith('-')
    ? `heatsink ${name}${flags} -- ${operands}`
    : `heatsink ${name} ${operands}${flags}`
}
