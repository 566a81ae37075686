/** Cuts a list, sorted set or stream down to a size, a batch at a time. */
import type { Argument } from '../../redis/key.ts'
import { defineScript } from '../../redis/script.ts'
import type { Sender } from '../buckets/sender.ts'
import type { Command, ExportFile } from './export-file.ts'
import { type StreamEntry, xaddsOf, zaddOf } from './rebuild.ts'
import { BATCH, elementsOf, type Steering } from './survey.ts'

/** The ends that can be kept, by type. */
export const ENDS = { list: ['left', 'right'], zset: ['highest', 'lowest'], stream: ['newest'] } as const
export type Ordered = keyof typeof ENDS
export type End = (typeof ENDS)[Ordered][number]

export interface Shrinking extends Steering {
  type: Ordered
  end: End
  keep: number
  /** What is cut off is written here first, as commands that build the key `name`. */
  saving?: { file: ExportFile; name: Argument } | undefined
}

type Words = [name: string, ...args: string[]]

/** Each gives the commands that read and that cut everything but `n` elements, however many there are by then. */
const CUTS: Record<Exclude<End, 'newest'>, (n: number) => [read: Words, cut: Words]> = {
  left: (n) => [
    ['lrange', `${n}`, '-1'],
    ['ltrim', '0', `${n - 1}`],
  ],
  right: (n) => [
    ['lrange', '0', `${-n - 1}`],
    ['ltrim', `${-n}`, '-1'],
  ],
  lowest: (n) => [
    ['zrange', `${n}`, '-1', 'WITHSCORES'],
    ['zremrangebyrank', `${n}`, '-1'],
  ],
  highest: (n) => [
    ['zrange', '0', `${-n - 1}`, 'WITHSCORES'],
    ['zremrangebyrank', '0', `${-n - 1}`],
  ],
}

/** ARGV: a command and its two indexes, then the command that reads what that one cuts. */
const READ_AND_CUT = defineScript(`
local gone = redis.call(ARGV[4], KEYS[1], unpack(ARGV, 5))
redis.call(ARGV[1], KEYS[1], ARGV[2], ARGV[3])
return gone`)

/** Batches come from the far end inwards, so a list is rebuilt in the same direction. */
function rebuilding(end: End, name: Argument, gone: Buffer[]): Command[] {
  if (gone.length === 0) return []
  if (end === 'left') return [['LPUSH', name, ...gone.toReversed()]]
  return [end === 'right' ? ['RPUSH', name, ...gone] : zaddOf(name, gone)]
}

export async function shrink(sender: Sender, key: Argument, job: Shrinking): Promise<void> {
  // The size falls by a batch each time, so this ends however fast others add.
  for (let size = Number.POSITIVE_INFINITY; size > job.keep; ) {
    job.signal.throwIfAborted()
    const found = await elementsOf(sender, key, job.type)
    if (found <= job.keep) return
    size = Math.max(job.keep, Math.min(size, found) - BATCH)
    await (job.end === 'newest'
      ? cutStream(sender, key, found - size, job)
      : cut(sender, key, size, job.end, job))
    await job.step(found - size)
  }
}

async function cut(
  sender: Sender,
  key: Argument,
  size: number,
  end: keyof typeof CUTS,
  { saving }: Shrinking,
): Promise<unknown> {
  const [read, trim] = CUTS[end](size)
  const run = ([name, ...args]: Words) => sender.call(name, key, ...args)
  if (!saving) return run(trim)
  const seen = (await run(read)) as Buffer[]
  await saving.file.append(rebuilding(end, saving.name, seen))
  await saving.file.sync()
  const gone = (await sender.eval(READ_AND_CUT, [key], [...trim, ...read])) as Buffer[]
  if (gone.length === seen.length && gone.every((item, at) => item.equals(seen[at] as Buffer))) return
  await saving.file.replaceLast(rebuilding(end, saving.name, gone))
  return saving.file.sync()
}

/** Cutting at an id is exact under appends, where cutting at a length is not. */
async function cutStream(sender: Sender, key: Argument, count: number, { saving }: Shrinking): Promise<void> {
  const entries = (await sender.call('xrange', key, '-', '+', 'COUNT', String(count + 1))) as StreamEntry[]
  const firstKept = entries.pop()
  if (!firstKept) return
  await saving?.file.append(xaddsOf(saving.name, entries))
  await saving?.file.sync()
  await sender.call('xtrim', key, 'MINID', firstKept[0])
}
