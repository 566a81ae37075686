import { HeatsinkError } from '../../base/errors.ts'
import { type Key, parseKey, printKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import { type Primary, primariesOf } from '../../redis/tags.ts'
import { type ConnectOptions, connect, type Deployment, type Shard } from '../connect/connect.ts'

export interface Placement {
  /** Null when no key was given, and so are `slot` and `node`. */
  key: string | null
  slot: number | null
  node: string | null
  /** The node that was chosen, its tag, and the key's name behind that tag. */
  target: { node: string; tag: string; key: string | null } | null
  /** A name that begins with a node's `tag` lives on that node, until its slot is moved. */
  nodes: { node: string; tag: string; slots: number; replicas: string[] }[]
}

function ownerOf(shards: Shard[], slot: number): Shard | undefined {
  return shards.find(({ slots }) => slots.some(([first, last]) => first <= slot && slot <= last))
}

export function shardOf({ shards }: Deployment, key: Key): Shard {
  const shard = ownerOf(shards, slotOf(key))
  if (shard) return shard
  throw new HeatsinkError('CONNECT_FAILED', `No node serves slot ${slotOf(key)}. Repair the cluster first.`)
}

export function primariesIn({ shards }: Deployment): Primary[] {
  return primariesOf((slot) => ownerOf(shards, slot)?.primary.address)
}

/** Where a key lives, and the hash tag for each primary. It reads nothing but the slot map. */
export async function place(
  url: string,
  wanted: { key?: string; node?: string },
  options?: ConnectOptions,
): Promise<Placement> {
  const deployment = await connect(url, options)
  try {
    const key = wanted.key === undefined ? undefined : parseKey(wanted.key)
    const nodes = primariesIn(deployment).map(({ node, tag }) => {
      const { slots, replicas } = shardOf(deployment, tag)
      return {
        node,
        tag: `{${tag}}`,
        slots: slots.reduce((sum, [first, last]) => sum + last - first + 1, 0),
        replicas: replicas.map(({ address }) => address),
      }
    })
    const chosen = wanted.node === undefined ? undefined : choose(nodes, wanted.node)
    return {
      key: key === undefined ? null : printKey(key),
      slot: key === undefined ? null : slotOf(key),
      node: key === undefined ? null : shardOf(deployment, key).primary.address,
      target: chosen ? { ...chosen, key: key === undefined ? null : printKey(chosen.tag + key) } : null,
      nodes,
    }
  } finally {
    deployment.close()
  }
}

function choose(nodes: Placement['nodes'], address: string): { node: string; tag: string } {
  const typed = address.trim().toLowerCase()
  const found = nodes.find(({ node }) => node.toLowerCase() === typed)
  if (found) return { node: found.node, tag: found.tag }
  const problem = nodes.some(({ replicas }) => replicas.includes(typed)) ? 'a replica' : 'not a primary here'
  const known = nodes.map(({ node }) => node).join(', ')
  throw new HeatsinkError('INVALID_ARGUMENT', `The node given is ${problem}. Choose one of ${known}.`)
}
