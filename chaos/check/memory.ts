import { groupBy } from '../../src/structures/shared/groups.ts'

export interface Sample {
  name: string
  pid: number
  at: number
  /** The heap and its buffers, after a collection. */
  retained: number
  rss: number
}

export interface MemoryReport {
  name: string
  pid: number
  /** `null` if it did not live long enough to tell. */
  flat: boolean | null
  growth: number
  samples: Pick<Sample, 'at' | 'retained' | 'rss'>[]
}

const MIN_SAMPLES = 8
const ALLOWED_GROWTH = 2 * 2 ** 20
/** In a short life, code is still being compiled and tables are still filling. */
const SHORT_LIFE = { ms: 300_000, allowedGrowth: 6 * 2 ** 20 }

/**
 * Compares the last quarter of each process's life with the second, which leaves out its warming up. The lowest
 * sample stands for a quarter, since calls that wait for a fault to end take memory for a while.
 */
export function judgeMemory(all: Sample[]): MemoryReport[] {
  return Array.from(groupBy(all, ({ name, pid }) => `${name} ${pid}`).values(), (life) => {
    const { name, pid, at: born } = life[0] as Sample
    const lowest = (quarter: number): number => {
      const part = life.slice((quarter * life.length) / 4, ((quarter + 1) * life.length) / 4)
      return Math.min(...part.map(({ retained }) => retained))
    }
    const short = (life.at(-1) as Sample).at - born < SHORT_LIFE.ms
    const allowed = short ? SHORT_LIFE.allowedGrowth : ALLOWED_GROWTH
    const judged = life.length >= MIN_SAMPLES
    const growth = judged ? lowest(3) - lowest(1) : 0
    const samples = life.map(({ at, retained, rss }) => ({ at, retained, rss }))
    return { name, pid, flat: judged ? growth <= allowed : null, growth, samples }
  })
}
