import fc from 'fast-check'
import type { skippingClock } from '../../support/skipping-clock.ts'
import type { Stage } from './stage.ts'
import type { Call, Driver } from './subject.ts'

/** The other client raises these counters in this order, over and over. */
const COUNTERS = ['{a}first', '{a}second', '{a}third']
const READS: Call[] = [
  { name: 'get', args: [COUNTERS[0]] },
  { name: 'get', args: [COUNTERS[1]] },
  { name: 'hget', args: [COUNTERS[2], 'n'] },
]

type Move = number[] | { skip: number } | 'write' | 'await' | 'pause' | 'hold'

/** A list of numbers is a burst of reads: of the strings alone, which MGET can merge, or of all three. */
export const races: fc.Arbitrary<Move[]> = fc.noBias(
  fc.array(
    fc.oneof(
      ...[1, 2].map((max) => fc.array(fc.nat(max), { minLength: 1, maxLength: 12, size: 'max' })),
      fc.record({ skip: fc.constantFrom(0.3, 0.6, 1) }),
      { weight: 4, arbitrary: fc.constantFrom<Move>('write', 'await', 'await', 'pause', 'hold') },
    ),
    { maxLength: 40, size: 'max' },
  ),
)

export interface Sighting {
  counter: number
  value: number
  /** The value that Redis had acknowledged when the call was made. */
  current: number
  /** The same, `maxStale` earlier. */
  oldestAllowed: number
}

interface Race {
  stage: Stage
  driver: Driver
  keyPrefix: string
  clock: ReturnType<typeof skippingClock>
  maxStale: number
  /** The other client also writes after each read that passes the wire. */
  interleave: boolean
}

/** Reads the counters while another client raises them. Returns what was seen, in the order of the calls. */
export async function race(moves: Move[], { stage, driver, keyPrefix, clock, maxStale, interleave }: Race) {
  const acknowledged: number[] = []
  let writing: Promise<unknown> = Promise.resolve()
  async function raise() {
    const value = String(acknowledged.length)
    const [first, second, third] = COUNTERS.map((key) => keyPrefix + key)
    await Promise.all([
      stage.outside('set', first, value),
      stage.outside('set', second, value),
      stage.outside('hset', third, 'n', value),
    ])
    acknowledged.push(clock.now())
  }
  function write() {
    writing = writing.then(raise)
    return writing
  }
  function read(counter: number): Promise<Sighting> {
    const since = clock.now() - maxStale
    const known = {
      current: acknowledged.length - 1,
      oldestAllowed: acknowledged.findLastIndex((at) => at < since),
    }
    return driver.send(READS[counter]).then((value) => ({ counter, value: Number(value), ...known }))
  }

  const sightings: Promise<Sighting>[] = []
  function drain() {
    stage.releaseReplies()
    return Promise.all(sightings)
  }
  await write()
  if (interleave) stage.between((command) => /get\r\n/.test(command) && write())
  try {
    for (const move of [[0, 1, 2], 'await', ...moves] as Move[]) {
      if (Array.isArray(move)) sightings.push(...move.map(read))
      else if (typeof move === 'object') clock.skip(move.skip * maxStale)
      else await { write, await: drain, pause: stage.pause, hold: stage.holdReplies }[move]()
    }
    return await drain()
  } finally {
    stage.releaseReplies()
    stage.between(undefined)
    await writing
  }
}

/** The sightings that show an earlier state of Redis than one before them did. */
export function backwards(sightings: Sighting[]): Sighting[] {
  return sightings.filter((later, index) =>
    sightings
      .slice(0, index)
      .some((earlier) => later.value < earlier.value - (later.counter > earlier.counter ? 1 : 0)),
  )
}
