import type { Key } from '../../redis/key.ts'

export type LiveSource = 'hotkeys' | 'monitor' | 'lfu'

/** How a node was measured. The two `HOTKEYS` commands share only their name. */
export type Method = 'redis-hotkeys' | 'valkey-hotkeys' | 'monitor' | 'lfu'

/** Rates a second. A method leaves at zero what it cannot see. */
export interface Load {
  /** Under `redis-hotkeys` and `lfu`, the key's share of the node's commands: a guess, and never shown. */
  accesses: number
  reads: number
  writes: number
  /** Commands that go through a whole collection. */
  wholeReads: number
  bytes: number
}

export interface KeyHeat extends Load {
  key: Key
  /** `redis-hotkeys` does not tell. */
  db: number | undefined
  /** Calls a second by command. */
  commands: Map<string, number>
  /** The LFU counter. */
  frequency?: number
}

export interface GroupHeat extends Load {
  name: string
}

/** The traffic of one node over some time. Lists are hottest first. */
export interface Heat {
  method: Method
  ms: number
  /** On all keys, listed or not. */
  accesses: number
  keys: KeyHeat[]
  templates: GroupHeat[]
  slots: GroupHeat[]
  /** The accesses of the median key and slot, against which a hot one stands out. */
  typicalKey: number
  typicalSlot: number
}

/** The length of each list of a `Heat`. */
export const MAX_LISTED = 1000

export const sourceOf = (method: Method): LiveSource =>
  method === 'monitor' || method === 'lfu' ? method : 'hotkeys'

export const noLoad = (): Load => ({ accesses: 0, reads: 0, writes: 0, wholeReads: 0, bytes: 0 })

export const coldKey = (key: Key, db: number | undefined): KeyHeat => ({
  key,
  db,
  commands: new Map(),
  ...noLoad(),
})

export const idOf = ({ db, key }: { db: number | undefined; key: Key }) => `${db} ${key}`

export function addLoad(sum: Load, load: Load, factor = 1): void {
  sum.accesses += load.accesses * factor
  sum.reads += load.reads * factor
  sum.writes += load.writes * factor
  sum.wholeReads += load.wholeReads * factor
  sum.bytes += load.bytes * factor
}

export function addToGroup(groups: Map<string, GroupHeat>, name: string, load: Load, factor = 1): void {
  const group = groups.get(name) ?? { name, ...noLoad() }
  groups.set(name, group)
  addLoad(group, load, factor)
}

export function addToKey(keys: Map<string, KeyHeat>, heat: KeyHeat, factor: number): void {
  const sum = keys.get(idOf(heat)) ?? coldKey(heat.key, heat.db)
  keys.set(idOf(heat), sum)
  addLoad(sum, heat, factor)
  for (const [name, calls] of heat.commands) {
    sum.commands.set(name, (sum.commands.get(name) ?? 0) + calls * factor)
  }
  sum.frequency = heat.frequency
}

export function hottestFirst<T extends Load>(loads: Iterable<T>): T[] {
  return [...loads].sort((a, b) => b.accesses - a.accesses)
}

/** The mean of a node's rounds, leaving out those that were measured otherwise than the last. */
export function mergeRounds(all: Heat[]): Heat | undefined {
  const last = all.at(-1)
  // LFU counters already sum up the past.
  if (!last || last.method === 'lfu') return last
  const rounds = all.filter(({ method }) => method === last.method)
  const ms = rounds.reduce((sum, round) => sum + round.ms, 0)
  const mean = (field: 'accesses' | 'typicalKey' | 'typicalSlot') =>
    rounds.reduce((sum, round) => sum + (round[field] * round.ms) / ms, 0)
  const groups = (field: 'templates' | 'slots') => {
    const sums = new Map<string, GroupHeat>()
    for (const round of rounds) {
      for (const group of round[field]) addToGroup(sums, group.name, group, round.ms / ms)
    }
    return hottestFirst(sums.values()).slice(0, MAX_LISTED)
  }
  const keys = new Map<string, KeyHeat>()
  for (const round of rounds) for (const key of round.keys) addToKey(keys, key, round.ms / ms)
  return {
    method: last.method,
    ms,
    accesses: mean('accesses'),
    keys: hottestFirst(keys.values()).slice(0, MAX_LISTED),
    templates: groups('templates'),
    slots: groups('slots'),
    typicalKey: mean('typicalKey'),
    typicalSlot: mean('typicalSlot'),
  }
}
