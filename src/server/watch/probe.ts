import { systemClock } from '../../base/clock.ts'
import { noop } from '../../base/noop.ts'
import type { RedisNode } from '../../inspect/connect/connect.ts'
import { cpuShare, figureOf, type NodeEvidence, rateOf } from '../../inspect/doctor/evidence.ts'
import { rounded } from '../../inspect/top/report.ts'
import { isDenied } from '../../redis/errors.ts'
import type { NodeLoad } from './schemas.ts'

/** PING and INFO. */
const OWN_COMMANDS = 2

const known = (value: number): number | null => (value >= 0 && value < Infinity ? rounded(value) : null)

export function unknownLoad(node: string, role: NodeLoad['role'], fault: string, at: number): NodeLoad {
  const gauges = { memoryBytes: null, maxMemoryBytes: null, clients: null, pingMs: null }
  const rates = { commandsPerSec: null, cpu: null, hitRate: null, expiredPerSec: null, evictedPerSec: null }
  return { node, role, up: false, fault, ...gauges, ...rates, at }
}

/** Reads one node's load on a kept connection, with one reading under way at most. */
export class Probe {
  readonly node: RedisNode
  /** Changes when the node's place in the deployment may have. */
  standing = ''
  private readonly now: () => number
  private readonly explain: (message: string) => string
  private latest: NodeLoad | undefined
  private previous: { info: NodeEvidence['before']; at: number } | undefined
  private askedAt: number | undefined

  constructor(node: RedisNode, now: () => number, explain: (message: string) => string) {
    this.node = node
    this.now = now
    this.explain = explain
  }

  /** Undefined until the first reading has ended. */
  get load(): NodeLoad | undefined {
    const { latest, askedAt } = this
    const waited = askedAt === undefined ? 0 : systemClock.now() - askedAt
    return latest?.up && waited > Math.max(500, latest.pingMs ?? 0)
      ? { ...latest, pingMs: rounded(waited) }
      : latest
  }

  async read(): Promise<void> {
    if (this.askedAt !== undefined) return
    this.askedAt = systemClock.now()
    try {
      this.latest = await this.measure()
    } catch (error) {
      const { address, role } = this.node
      const { message } = error as Error
      const fault = /timed out/i.test(message) ? `${address} does not answer.` : this.explain(message)
      this.latest = unknownLoad(address, role, fault, this.now())
      this.previous = undefined
      this.standing = 'down'
    }
    this.askedAt = undefined
  }

  private async measure(): Promise<NodeLoad> {
    const { node, previous } = this
    const redis = await node.connection()
    const sentAt = systemClock.now()
    const ping = redis.ping().catch((error) => (isDenied(error) ? noop() : Promise.reject(error)))
    const [pingMs, info] = await Promise.all([
      ping.then(() => systemClock.now() - sentAt),
      node.info(),
    ]).catch((error) => {
      // Unanswered commands would pile up on the connection to a frozen node.
      if (error.name !== 'ReplyError') redis.disconnect()
      throw error
    })
    // The node's own clock, because this process may be late in reading the reply.
    const at = figureOf(info, 'server_time_usec') / 1000 || systemClock.now()
    this.previous = { info, at }
    this.standing = `${info?.role} ${info?.connected_slaves}`

    const role = info?.role ? (info.role === 'slave' ? 'replica' : 'primary') : node.role
    const seconds = (at - (previous?.at ?? at)) / 1000
    const before = previous?.info?.run_id === info?.run_id ? previous?.info : undefined
    const span: NodeEvidence = { address: node.address, role, seconds, before, after: info, sizes: [] }
    const hits = rateOf(span, 'keyspace_hits')
    const commands = rateOf(span, 'total_commands_processed')
    return {
      node: node.address,
      role,
      up: true,
      fault: info ? null : 'It denies INFO, so its load is unknown. Allow it with +info.',
      commandsPerSec: known(commands < 0 ? commands : Math.max(0, commands - OWN_COMMANDS / seconds)),
      cpu: known(cpuShare(span)),
      memoryBytes: known(figureOf(info, 'used_memory')),
      maxMemoryBytes: figureOf(info, 'maxmemory') || null,
      clients: known(figureOf(info, 'connected_clients')),
      pingMs: known(pingMs),
      hitRate: known(hits / (hits + rateOf(span, 'keyspace_misses'))),
      expiredPerSec: known(rateOf(span, 'expired_keys')),
      evictedPerSec: known(rateOf(span, 'evicted_keys')),
      at: this.now(),
    }
  }
}
