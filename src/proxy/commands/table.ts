/** What the proxy does with each command. */
import { type CommandSpec, commandSpec, keysOf } from '../../redis/commands.ts'
import { type Argument, type Key, toKey } from '../../redis/key.ts'
import { failure, type Wire } from '../../redis/resp/wire.ts'

export type Way =
  | 'shared' // leaves nothing behind on its connection, and never waits
  | 'own' // anything else that Redis can be trusted with, on a connection of the client's own
  | 'local' // the proxy answers, since it is about the connection or the topology
  | 'transaction'
  | 'subscription'
  | 'refused'

export interface Entry {
  /** Lower case. Empty for a command that the table does not know. */
  name: string
  spec: CommandSpec
  way: Way
  /** For a refused command, why, and what to do. */
  reason?: string
}

const words = (text: string): string[] => text.trim().split(/\s+/)

const WAYS = new Map<string, Way>(
  Object.entries({
    shared: `ping echo time info dbsize command lastsave publish spublish pubsub script function object xinfo
      xgroup memory flushall flushdb swapdb`,
    local: 'auth hello select quit reset client cluster readonly readwrite asking heatsink role post host:',
    transaction: 'multi exec discard watch unwatch',
    subscription: 'subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe',
  }).flatMap(([way, names]) => words(names).map((name): [string, Way] => [name, way as Way])),
)

const REASONS = new Map(
  Object.entries({
    'wait waitaof':
      "it counts one connection's writes, and the proxy shares connections; connect to Redis itself",
    monitor: 'use heatsink top on the proxy, or connect to Redis itself',
    'sync psync replconf': 'replicate from Redis itself',
  }).flatMap(([names, reason]) => words(names).map((name): [string, string] => [name, reason])),
)

/** Their key follows a subcommand. */
const CONTAINERS = new Set(words('object xinfo xgroup memory'))

function describe(name: string): Entry {
  const spec = commandSpec(name)
  const reason = REASONS.get(name)
  if (reason) return { name, spec, way: 'refused', reason }
  const stateless = (spec.effect === 'read' || spec.effect === 'write') && !spec.blocks
  const way = WAYS.get(name) ?? (stateless ? 'shared' : 'own')
  return { name: spec.name === name || WAYS.has(name) ? name : '', spec, way }
}

const known = new Map<string, Entry>()

export function entryFor(typed: string): Entry {
  let entry = known.get(typed)
  if (entry) return entry
  entry = describe(typed.toLowerCase())
  // Under these two spellings only, so that the map is bounded.
  if (entry.name) known.set(entry.name, entry).set(entry.name.toUpperCase(), entry)
  return entry
}

export const subcommandOf = (args: readonly Argument[]): string => String(args[0] ?? '').toLowerCase()

/** Without BLOCK, a stream is read at once. */
export const mayWait = ({ name, spec }: Entry, args: readonly Argument[]): boolean =>
  spec.blocks && (!name.startsWith('xread') || args.some((arg) => /^block$/i.test(String(arg))))

/** The keys that decide where a command runs on a cluster. */
export function routingKeys({ name, spec }: Entry, args: readonly Argument[]): Key[] {
  if (CONTAINERS.has(name)) return args.slice(1, 2).map(toKey)
  // For a module's command this is a guess, which a redirection corrects.
  if (name === '' || name === 'spublish') return args.slice(0, 1).map(toKey)
  return spec.effect === 'read' || spec.effect === 'write' || name === 'watch' ? keysOf(spec, args) : []
}

export const keyOf = (entry: Entry, args: readonly Argument[]): Key | undefined =>
  entry.spec.singleKey && args[0] !== undefined ? toKey(args[0]) : routingKeys(entry, args)[0]

export const refusal = (name: string, reason: string, where = ''): Wire =>
  failure(`ERR ${name.toUpperCase()}${where} does not work through the proxy: ${reason}`)

export const wrongArity = (name: string): Wire =>
  failure(`ERR wrong number of arguments for '${name}' command`)
