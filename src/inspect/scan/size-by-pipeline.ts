import type { Redis } from 'ioredis'
import { isDenied, isUnavailable } from '../../redis/errors.ts'
import { type Argument, wholeKey } from '../../redis/key.ts'
import {
  BYTES_PER_VISIT,
  LENGTH_COMMANDS,
  SAMPLES,
  type Step,
  type StepResult,
  VISITS_PER_KEY,
} from './sizing.ts'
import type { SizedKey } from './types.ts'

type Call = [command: string, ...args: (Argument | number)[]]

/** Where MEMORY is denied, a key is guessed to take this much, and each element of a collection too. */
const GUESSED_BYTES = 64

/** A refusal takes the place of its reply. A node that cannot serve throws. */
async function send(redis: Redis, calls: Call[]): Promise<unknown[]> {
  const pipeline = redis.pipeline()
  for (const [command, ...args] of calls) pipeline.call(command, args)
  return ((await pipeline.exec()) ?? []).map(([error, reply]) => {
    if (error && isUnavailable(error)) throw error
    return error ?? reply
  })
}

/** Sizes keys with plain commands. `denied` collects the ones that the server refuses. */
export async function sizeByPipeline(redis: Redis, step: Step, denied: Set<string>): Promise<StepResult> {
  const { db, scan, countFrom } = step
  // A command costs the server about twice as much outside a script.
  let budget = Math.ceil(step.budget / 2)
  const page = scan && (await redis.scanBuffer(scan.cursor, 'MATCH', scan.match, 'COUNT', budget))
  const all = page ? page[1] : step.names
  const names = all.slice(0, 2 * budget)
  const replies = await send(
    redis,
    names.flatMap((name): Call[] => [
      ['type', name],
      ['pttl', name],
      ['memory', 'usage', name],
    ]),
  )

  const now = Date.now()
  const sized: SizedKey[] = []
  const details: [Call, (reply: number) => void][] = []
  let refused = 0
  let done = 0
  for (; done < names.length && budget > 0; done++) {
    const name = names[done] as Argument
    const [type, ttl, bytes] = replies.slice(3 * done, 3 * done + 3)
    if (type === 'none' || ttl === -2 || bytes === null) continue
    if (typeof type !== 'string' || typeof ttl !== 'number' || (bytes instanceof Error && !isDenied(bytes))) {
      refused++
      continue
    }
    const measured = typeof bytes === 'number'
    const key: SizedKey = {
      db,
      key: wholeKey(name),
      type,
      elements: undefined,
      bytes: measured ? bytes : GUESSED_BYTES + name.length,
      expiresAt: ttl < 0 ? undefined : now + ttl,
    }
    sized.push(key)
    const isString = type === 'string'
    if (!measured) denied.add('memory')
    else if (!isString) {
      budget -= Math.min(bytes / BYTES_PER_VISIT, SAMPLES) / VISITS_PER_KEY
      details.push([['memory', 'usage', name, 'samples', SAMPLES], (reply) => (key.bytes = reply)])
    }
    const length = LENGTH_COMMANDS[type]
    if (!length || (measured && bytes < (isString ? countFrom.string : countFrom.collection))) continue
    const counted = (elements: number) => {
      key.elements = elements
      if (!measured) key.bytes += elements * (isString ? 1 : GUESSED_BYTES)
    }
    details.push([[length, name], counted])
  }

  const answers = await send(
    redis,
    details.map(([call]) => call),
  )
  for (const [index, [[command], take]] of details.entries()) {
    const answer = answers[index]
    if (typeof answer === 'number') take(answer)
    else if (isDenied(answer)) denied.add(command)
  }
  return { cursor: page && String(page[0]), sized: () => sized, rest: all.slice(done), refused }
}
