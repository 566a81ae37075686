import { TemplateInference } from '../../src/detect/infer-template.ts'
import type { KeySize, NodeEvidence, SlowEntry } from '../../src/inspect/doctor/evidence.ts'
import { judge } from '../../src/inspect/doctor/judge.ts'
import { Tally } from '../../src/inspect/top/tally.ts'

export const MB = 1024 * 1024

type Fields = Record<string, string | number>

const CALM: Fields = {
  uptime_in_seconds: 86_400,
  connected_clients: 20,
  maxclients: 10_000,
  used_memory_dataset: 100 * MB,
  keyspace_hits: 950_000,
  keyspace_misses: 50_000,
  expired_keys: 1000,
  evicted_keys: 0,
  total_commands_processed: 1e6,
  total_connections_received: 100,
  rejected_connections: 0,
  total_forks: 5,
  latest_fork_usec: 3000,
  aof_delayed_fsync: 0,
  master_repl_offset: 100 * MB,
  db0: 'keys=100000,expires=50000',
}

const info = (...layers: Fields[]) =>
  Object.fromEntries(
    Object.entries(Object.assign({}, CALM, ...layers)).map(([name, value]) => [name, String(value)]),
  )

/** A calm node, watched for two seconds, at the end of which INFO had `changes`. */
export const node = (
  parts: Partial<NodeEvidence> = {},
  changes: Fields = {},
  before: Fields = {},
): NodeEvidence => ({
  address: '10.0.0.1:7000',
  role: 'primary',
  seconds: 2,
  before: info(before),
  after: info(before, changes),
  slowlog: [],
  sizes: [],
  ...parts,
})

/** Calls a second, of a command on each of `keys` keys. `#` in the name stands for the key's number. */
type Traffic = [perSecond: number, command: string, key: string, keys?: number]

export const BACKGROUND: Traffic = [2, 'get', 'item:#', 1000]

export function heat(...traffic: Traffic[]) {
  const tally = new Tally(new TemplateInference())
  for (const [calls, name, key, keys = 1] of traffic) {
    for (let index = 0; index < calls * keys; index++) {
      tally.count({ at: 0, db: 0, name, args: [key.replace('#', String(index % keys))] })
    }
  }
  return tally.finish('monitor', 1000, 1)
}

export const slow = (name: string, ms: number, parts: Partial<SlowEntry> = {}): SlowEntry => ({
  name,
  ms,
  secondsAgo: 0,
  current: true,
  keys: [],
  cutKeys: [],
  ...parts,
})

export const size = (key: string, type: string, elements: number, bytes: number): KeySize => ({
  key,
  db: 0,
  type,
  elements,
  bytes,
})

export const reportOn = (...nodes: NodeEvidence[]) =>
  judge({ url: 'redis://10.0.0.1:7000', cluster: nodes.length > 1, nodes, skipped: [] })
