import type { Key } from '../../redis/key.ts'
import type { Info } from '../connect/connect.ts'
import type { SizedKey } from '../scan/types.ts'
import type { Heat } from '../top/heat.ts'

/** Everything that was seen. Judgements read nothing else. It holds no value or member. */
export interface Evidence {
  /** Without user and password. */
  url: string
  cluster: boolean
  nodes: NodeEvidence[]
  skipped: Skipped[]
}

export interface Skipped {
  check: string
  node: string
  reason: string
}

/** A part is absent if its check was skipped. */
export interface NodeEvidence {
  address: string
  role: 'primary' | 'replica'
  /** Why the node could not be examined. */
  fault?: string
  /** Between the two readings of INFO. */
  seconds: number
  before?: Info
  after?: Info
  /** The quickest of a few PINGs. */
  pingMs?: number
  slowlog?: SlowEntry[]
  latency?: LatencyEvent[]
  heat?: Heat
  /** The biggest keys that the scan met, and those that were hot or slow. */
  sizes: KeySize[]
  /** The heaviest slots, projected to the whole node if the scan did not finish. */
  slots?: { slot: number; keys: number; bytes: number }[]
  /** The share of the node's keys that were sized. Zero if some were, of an unknown number. */
  scanned?: number
  /** Read only when INFO points at the clients. */
  clients?: Client[]
}

export type KeySize = Pick<SizedKey, 'key' | 'db' | 'type' | 'elements' | 'bytes'>

export interface SlowEntry {
  /** Lower case. */
  name: string
  ms: number
  secondsAgo: number
  /** It ran while the doctor watched. */
  current: boolean
  keys: Key[]
  /** SLOWLOG kept only the start of these names. */
  cutKeys: Key[]
  /** A script's SHA-1, or a function's name. */
  script?: string
  /** For a command that goes through a collection, what to use instead. */
  alternative?: string
}

export interface LatencyEvent {
  name: string
  secondsAgo: number
  ms: number
}

export interface Client {
  id: number
  address: string
  replica: boolean
  monitor: boolean
  command: string
  outputBytes: number
  idleSeconds: number
}

/** A figure of INFO. NaN where it is unknown, so that every comparison with it is false. */
export const figureOf = (info: Info | undefined, field: string) => Number(info?.[field] ?? Number.NaN)

/** How much a counter grew while the doctor watched. */
export const growth = ({ before, after }: NodeEvidence, field: string) =>
  figureOf(after, field) - figureOf(before, field)

export const rateOf = (node: NodeEvidence, field: string) => growth(node, field) / node.seconds

/** One part of a field such as `calls=3,usec=20`. */
export const partOf = (value: string | undefined, part: string) =>
  value
    ?.split(',')
    .find((pair) => pair.startsWith(`${part}=`))
    ?.slice(part.length + 1)

/** How much a part of a field grew. A field that is absent has counted nothing yet. */
export const partGrowth = ({ before, after }: NodeEvidence, field: string, part: string) =>
  Number(partOf(after?.[field], part) ?? 0) - Number(partOf(before?.[field], part) ?? 0)

/** The calls of some commands while the doctor watched, and the time that they took. */
export function commandCost(node: NodeEvidence, names: readonly string[]): { calls: number; ms: number } {
  const total = (part: string) => sum(names.map((name) => partGrowth(node, `cmdstat_${name}`, part)))
  return { calls: total('calls'), ms: total('usec') / 1000 }
}

/** Of one core, by the thread that runs commands. */
export function cpuShare(node: NodeEvidence): number {
  const thread = node.after?.used_cpu_sys_main_thread ? '_main_thread' : ''
  return rateOf(node, `used_cpu_sys${thread}`) + rateOf(node, `used_cpu_user${thread}`)
}

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0)

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? 0
