import { HeatsinkError } from '../../base/errors.ts'
import { isDenied } from '../../redis/errors.ts'
import { SLOT_COUNT } from '../../redis/slots.ts'
import { type Info, RedisNode } from './node.ts'
import type { Settings } from './settings.ts'
import { type Address, printAddress } from './url.ts'

export type SlotRange = [first: number, last: number]

export interface Shard {
  primary: RedisNode
  /** As announced: one may be down or behind. */
  replicas: RedisNode[]
  /** Every slot, outside a cluster. */
  slots: SlotRange[]
}

type SlotsReply = [first: number, last: number, ...owners: [host: string | null, port: number][]][]

const everySlot = (): SlotRange[] => [[0, SLOT_COUNT - 1]]

/** Nothing if the seed is not in a cluster. */
export async function clusterShards(seed: RedisNode, info: Info | undefined, settings: Settings) {
  if (info && info.cluster_enabled !== '1') return undefined
  const redis = await seed.connection()
  const ranges = (await redis.call('cluster', 'slots').catch(async (error) => {
    if (error.name !== 'ReplyError') throw error
    // With INFO and CLUSTER both denied, the answer to keys in two slots still tells.
    const crossed = () => redis.exists('{a}', '{b}').then(String, (reason) => reason.message as string)
    if (!info && !/^(CROSSSLOT|MOVED)/.test(await crossed())) return undefined
    const fix = isDenied(error) ? ' Allow it with +cluster|slots.' : ''
    throw new HeatsinkError('DENIED', `${seed.address} is in a cluster but refused CLUSTER SLOTS.${fix}`)
  })) as SlotsReply | undefined
  if (!ranges) return undefined

  const shards = new Map<string, Shard>()
  for (const [first, last, ...owners] of ranges.sort(([a], [b]) => a - b)) {
    const [primary, ...replicas] = owners.map(([host, port], index) => {
      // A node that does not know its own address is reached as the seed was.
      const address = { host: host && host !== '?' ? host : seed.host, port }
      return new RedisNode(address, index ? 'replica' : 'primary', settings)
    })
    if (!primary) continue
    const shard = shards.get(primary.address) ?? { primary, replicas, slots: [] }
    shard.slots.push([first, last])
    shards.set(primary.address, shard)
  }
  if (shards.size) return [...shards.values()]
  throw new HeatsinkError('CONNECT_FAILED', `The cluster of ${seed.address} has no slots assigned yet.`)
}

/** The server that the URL names counts as the primary, whatever its role. */
export function standaloneShard(primary: RedisNode, info: Info | undefined, settings: Settings): Shard {
  const replicas = Object.entries(info ?? {}).flatMap(([name, value]) => {
    const [, host, port] = (/^slave\d+$/.test(name) && /^ip=(.+),port=(\d+),state=online/.exec(value)) || []
    return host ? [new RedisNode({ host, port: Number(port) }, 'replica', settings)] : []
  })
  return { primary, replicas, slots: everySlot() }
}

/** Asks each Sentinel in turn, until one knows the name. */
export async function sentinelShard(sentinels: Address[], name: string, settings: Settings): Promise<Shard> {
  const faults: Error[] = []
  for (const address of sentinels) {
    const sentinel = new RedisNode(address, 'primary', { ...settings, login: settings.sentinelLogin, db: 0 })
    try {
      const redis = await sentinel.connection()
      const found = (await redis.call('sentinel', 'get-master-addr-by-name', name)) as [string, string] | null
      if (!found) throw new Error(`it watches no primary named ${JSON.stringify(name)}.`)
      const listed = (await redis.call('sentinel', 'replicas', name).catch(() => [])) as string[][]
      const replicas = listed.flatMap((fields) => {
        const field = (wanted: string) => fields[fields.indexOf(wanted) + 1] as string
        if (/down|disconnected/.test(field('flags'))) return []
        return new RedisNode({ host: field('ip'), port: Number(field('port')) }, 'replica', settings)
      })
      const primary = new RedisNode({ host: found[0], port: Number(found[1]) }, 'primary', settings)
      return { primary, replicas, slots: everySlot() }
    } catch (error) {
      const described = `Sentinel ${printAddress(address)}: ${(error as Error).message}`
      faults.push(error instanceof HeatsinkError ? error : new Error(described))
    } finally {
      sentinel.close()
    }
  }
  const denied = faults.every((fault) => fault instanceof HeatsinkError && fault.code === 'DENIED')
  throw new HeatsinkError(
    denied ? 'DENIED' : 'CONNECT_FAILED',
    faults.map(({ message }) => message).join(' '),
  )
}
