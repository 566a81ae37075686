/** Figures in a fixed order, which keeps stored frames small. Null is unknown. */
export type Figures = (number | null)[]

/** All that is known of a deployment over one step. */
export interface Frame {
  /** The seconds that were recorded, and those in which agents reported. */
  seconds: number
  agentSeconds: number
  all: Figures
  nodes: [node: string, figures: Figures][]
  keys: [key: string, figures: Figures][]
}

type Fields = Record<string, 'mean' | 'max'>

// The order of these fields is the stored format: only add at the end.
export const KEY_FIELDS = {
  accessesPerSec: 'mean',
  peakPerSec: 'max',
  readsPerSec: 'mean',
  writesPerSec: 'mean',
  redisPerSec: 'mean',
  bytesPerSec: 'mean',
} as const

export const NODE_FIELDS = {
  commandsPerSec: 'mean',
  peakCommandsPerSec: 'max',
  cpu: 'mean',
  peakCpu: 'max',
  memoryBytes: 'mean',
  clients: 'mean',
  pingMs: 'max',
} as const

export const DEPLOYMENT_FIELDS = {
  accessesPerSec: 'mean',
  peakPerSec: 'max',
  redisPerSec: 'mean',
  hotKeys: 'max',
  p99Ms: 'max',
  commandsPerSec: 'mean',
  peakCommandsPerSec: 'max',
  cpu: 'mean',
  peakCpu: 'max',
  pingMs: 'max',
  expiredPerSec: 'mean',
  fetchesPerSec: 'mean',
  hitRate: 'mean',
  loadsPerSec: 'mean',
} as const

export const MAX_KEYS = 100
export const MAX_NODES = 200
const PEAK = 1

const short = (value: number): number => (value < 1000 ? Number(value.toPrecision(4)) : Math.round(value))

export function pack<F extends Fields>(fields: F, values: Record<keyof F, number | null>): Figures {
  return Object.keys(fields).map((name) => (values[name] === null ? null : short(values[name] as number)))
}

export function unpack<F extends Fields, Absent>(
  fields: F,
  figures: Figures | undefined,
  absent: Absent,
): Record<keyof F, number | Absent> {
  const entries = Object.keys(fields).map((name, index) => [name, figures?.[index] ?? absent])
  return Object.fromEntries(entries)
}

export function seriesIn(list: Frame['keys'], name: string): Figures | undefined {
  return list.find(([each]) => each === name)?.[1]
}

interface Part {
  figures: Figures
  seconds: number
}

/** Means are over the seconds in which a figure was known, unless `seconds` says otherwise. */
function combine(fields: Fields, parts: Part[], seconds?: number): Figures {
  return Object.values(fields).map((how, index) => {
    let [total, weight, highest] = [0, 0, 0]
    for (const part of parts) {
      const value = part.figures[index]
      if (typeof value !== 'number') continue
      total += value * part.seconds
      weight += part.seconds
      highest = Math.max(highest, value)
    }
    if (weight === 0) return null
    return how === 'max' ? highest : short(total / (seconds ?? weight))
  })
}

function combineEach(fields: Fields, lists: [Frame['keys'], number][], seconds?: number): Frame['keys'] {
  const series = new Map<string, Part[]>()
  for (const [list, seconds] of lists) {
    for (const [name, figures] of list) {
      const parts = series.get(name) ?? []
      series.set(name, parts)
      parts.push({ figures, seconds })
    }
  }
  return Array.from(series, ([name, parts]) => [name, combine(fields, parts, seconds)])
}

/** One frame for several. A key counts as idle where it is not listed, and those that peaked highest stay. */
export function merge(frames: Frame[]): Frame {
  const total = (field: 'seconds' | 'agentSeconds'): number =>
    frames.reduce((sum, each) => sum + each[field], 0)
  const agentSeconds = total('agentSeconds')
  const keys = combineEach(
    KEY_FIELDS,
    frames.map((each) => [each.keys, each.agentSeconds]),
    agentSeconds,
  )
  return {
    seconds: total('seconds'),
    agentSeconds,
    all: combine(
      DEPLOYMENT_FIELDS,
      frames.map(({ all, seconds }) => ({ figures: all, seconds })),
    ),
    nodes: combineEach(
      NODE_FIELDS,
      frames.map((each) => [each.nodes, each.seconds]),
    ).slice(-MAX_NODES),
    keys: keys.sort(([, a], [, b]) => (b[PEAK] ?? 0) - (a[PEAK] ?? 0)).slice(0, MAX_KEYS),
  }
}
