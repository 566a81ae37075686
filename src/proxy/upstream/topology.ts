import { noop } from '../../base/noop.ts'
import { type ConnectOptions, connect, RedisNode, type Shard } from '../../inspect/connect/connect.ts'
import { resolveSettings, type Settings } from '../../inspect/connect/settings.ts'
import { clusterShards, sentinelShard } from '../../inspect/connect/topology.ts'
import { type Address, parseRedisUrl, printAddress, type RedisUrl } from '../../inspect/connect/url.ts'
import type { Key } from '../../redis/key.ts'
import { SLOT_COUNT, slotOf } from '../../redis/slots.ts'
import { type Primary, primariesOf } from '../../redis/tags.ts'

const POLL_MS = 1000
const MIN_GAP_MS = 100
const ASK_TIMEOUT_MS = 1000

/** Which primary serves each slot. It never changes; a new one replaces it. */
export class SlotMap {
  /** In slot order. Commands without a key go to the first. */
  readonly nodes: string[]
  readonly signature: string
  private readonly owners: string[] | undefined
  private tagged: Primary[] | undefined

  constructor(shards: Shard[]) {
    this.nodes = shards.map(({ primary }) => primary.address)
    this.signature = JSON.stringify([this.nodes, shards.map(({ slots }) => slots)])
    if (shards.length === 1) return
    // Asked for a slot that nobody serves, any node gives the right error.
    this.owners = new Array(SLOT_COUNT).fill(this.nodes[0])
    for (const { primary, slots } of shards)
      for (const [first, last] of slots) this.owners.fill(primary.address, first, last + 1)
  }

  nodeOf(key: Key | undefined): string {
    return (this.owners && key !== undefined ? this.owners[slotOf(key)] : this.nodes[0]) as string
  }

  get primaries(): Primary[] {
    this.tagged ??= primariesOf((slot) => this.owners?.[slot] ?? this.nodes[0])
    return this.tagged
  }
}

export function addressOf(node: string): Address {
  const colon = node.lastIndexOf(':')
  return { host: node.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(node.slice(colon + 1)) }
}

/** Follows failovers and resharding. The proxy's own login is used here and nowhere else. */
export class Topology {
  readonly clustered: boolean
  readonly settings: Settings
  readonly listeners: Set<() => void> = new Set()
  map: SlotMap
  private readonly url: RedisUrl
  private known: Address[] = []
  private witness: RedisNode | undefined
  private timer: NodeJS.Timeout | undefined
  private asking = false
  private hurried = false
  private closed = false

  static async discover(text: string, options: ConnectOptions): Promise<Topology> {
    const url = parseRedisUrl(text)
    const deployment = await connect(text, options)
    deployment.close()
    return new Topology(
      url,
      await resolveSettings(url, options),
      deployment.kind === 'cluster',
      deployment.shards,
    )
  }

  private constructor(url: RedisUrl, settings: Settings, clustered: boolean, shards: Shard[]) {
    this.url = url
    this.settings = settings
    this.clustered = clustered
    this.map = new SlotMap(shards)
    this.adopt(shards)
    this.schedule(POLL_MS)
  }

  /** Something suggests that the map is out of date. */
  hurry(): void {
    if (this.hurried) return
    this.hurried = true
    if (!this.asking) this.schedule(MIN_GAP_MS)
  }

  close(): void {
    this.closed = true
    clearTimeout(this.timer)
    this.witness?.close()
  }

  private schedule(ms: number): void {
    clearTimeout(this.timer)
    if (!this.closed && (this.clustered || this.url.sentinelName))
      this.timer = setTimeout(() => void this.refresh(), ms).unref()
  }

  private async refresh(): Promise<void> {
    this.asking = true
    this.hurried = false
    const shards = await this.ask().catch(noop)
    this.asking = false
    if (shards && !this.closed) this.adopt(shards)
    this.schedule(this.hurried ? MIN_GAP_MS : POLL_MS)
  }

  private async ask(): Promise<Shard[] | undefined> {
    const { seeds, sentinelName } = this.url
    const settings = { ...this.settings, timeoutMs: Math.min(ASK_TIMEOUT_MS, this.settings.timeoutMs) }
    if (sentinelName) return [await sentinelShard(seeds, sentinelName, settings)]
    this.witness ??= new RedisNode(this.known[0] as Address, 'primary', settings)
    try {
      // A node that is cut off from the rest would go on giving the map that it last knew.
      const state = await (await this.witness.connection()).call('cluster', 'info').catch((error) => {
        if (error.name !== 'ReplyError') throw error
      })
      if (String(state).includes('cluster_state:fail')) throw new Error('The node sees the cluster as down')
      return await clusterShards(this.witness, { cluster_enabled: '1' }, settings)
    } catch {
      this.witness.close()
      this.witness = undefined
      this.known.push(this.known.shift() as Address)
      return undefined
    }
  }

  private adopt(shards: Shard[]): void {
    const found = shards.flatMap(({ primary, replicas }) => [primary, ...replicas])
    const all = [...this.known.slice(0, 1), ...found, ...this.url.seeds]
    this.known = [
      ...new Map(all.map(({ host, port }) => [printAddress({ host, port }), { host, port }])).values(),
    ]
    const map = new SlotMap(shards)
    if (map.signature === this.map.signature) return
    this.map = map
    for (const listener of this.listeners) listener()
  }
}
