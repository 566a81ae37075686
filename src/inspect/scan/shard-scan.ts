import { setTimeout as sleep } from 'node:timers/promises'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { isDenied, isUnavailable } from '../../redis/errors.ts'
import type { Deployment, Info, RedisNode, Shard } from '../connect/connect.ts'
import type { Census } from './census.ts'
import type { ShardProgress } from './checkpoint.ts'
import type { Plan } from './options.ts'
import { nodeToRead } from './replica.ts'
import { Sizer } from './sizer.ts'
import { countingDisturbs, countListed, dbsOf, infoOf, walk } from './walk.ts'

const RECONNECT_DELAYS_MS = [100, 500, 2000]

export interface LiveScan {
  deployment: Deployment
  census: Census
  plan: Plan
  notes: Set<string>
}

/** The scan of one shard, on one of its servers, through lost connections and across runs. */
export class ShardScan {
  progress: ShardProgress | null
  fault: Error | undefined
  readonly shard: Shard
  readonly #index: number
  readonly #scan: LiveScan

  constructor(scan: LiveScan, index: number, saved: ShardProgress | null) {
    this.#scan = scan
    this.#index = index
    this.shard = scan.deployment.shards[index] as Shard
    this.progress = saved
  }

  get finished(): boolean {
    return this.progress?.position.dbs.length === 0
  }

  /** A failure is kept in `fault`, so that the other shards go on. */
  async run(): Promise<void> {
    const { signal } = this.#scan.plan
    for (let failures = 0; !this.finished && !signal?.aborted; ) {
      const before = this.progress?.position.cursor
      try {
        await this.#attempt()
        this.fault = undefined
      } catch (error) {
        this.fault = error as Error
        if (before !== undefined && before !== this.progress?.position.cursor) failures = 0
        const delay = RECONNECT_DELAYS_MS[failures++]
        const mayPass =
          error instanceof HeatsinkError ? error.code === 'CONNECT_FAILED' : isUnavailable(this.fault)
        if (!mayPass || delay === undefined) return
        await sleep(delay, undefined, { signal }).catch(noop)
      }
    }
  }

  /** What this shard's figures leave out. */
  gaps(): string[] {
    const name = this.progress?.address ?? this.shard.primary.address
    const { denied = [], position } = this.progress ?? {}
    const lengths = denied.filter((command) => command !== 'memory')
    return [
      this.fault && `${name} was not scanned to the end: ${this.fault.message}`,
      position?.refused &&
        `${name} would not describe ${position.refused} keys: the user may not read them, or their slot is moving.`,
      denied.includes('memory') && `${name} denies MEMORY USAGE, so its sizes are guessed from lengths.`,
      lengths.length &&
        `${name} denies ${lengths.join(', ').toUpperCase()}, so some keys have no element count.`,
    ].filter((gap) => typeof gap === 'string')
  }

  async #attempt(): Promise<void> {
    const { census, plan, notes } = this.#scan
    const node = await this.#node()
    const sizer = await Sizer.open(node)
    try {
      const info = await infoOf(sizer)
      this.progress ??= await this.#begin(node, sizer, info)
      if (this.progress.runId !== info?.run_id) throw cursorLost(`${node.address} has restarted`)
      const elementsOfInterest = Math.min(plan.thresholds.elements, plan.limits.elements ?? Number.MAX_VALUE)
      if (countingDisturbs(sizer, info)) {
        notes.add(
          `To spare LRU and LFU data, only large collections were counted: the ranking by elements is sure from ${elementsOfInterest} up.`,
        )
      }
      await walk(sizer, info, this.progress.position, {
        census,
        source: this.#index,
        match: plan.match,
        throttle: plan.throttle ?? true,
        elementsOfInterest,
        shouldStop: () => Boolean(plan.signal?.aborted),
      })
      await countListed(sizer, census, this.#index)
      if (!sizer.scripted)
        notes.add('A server refused the sizing script, so slower plain commands were used.')
    } catch (error) {
      if (!isDenied(error)) throw error
      throw new HeatsinkError(
        'DENIED',
        `${node.address} refused the scan, which needs SCAN: ${(error as Error).message}`,
      )
    } finally {
      if (this.progress) this.progress.denied = [...new Set([...this.progress.denied, ...sizer.denied])]
      sizer.close()
    }
  }

  async #node(): Promise<RedisNode> {
    const { primary, replicas } = this.shard
    if (!this.progress) return this.#scan.plan.primary ? primary : nodeToRead(this.shard)
    const { address } = this.progress
    const node = [primary, ...replicas].find((candidate) => candidate.address === address)
    if (!node) throw cursorLost(`${address} has left its shard`)
    return node
  }

  async #begin(node: RedisNode, sizer: Sizer, info: Info | undefined): Promise<ShardProgress> {
    const { db } = this.#scan.deployment
    const sizes = db === undefined || info ? await dbsOf(sizer, info) : new Map()
    const dbs = db === undefined ? [...sizes.keys()] : [db]
    return {
      address: node.address,
      runId: info?.run_id,
      expectedKeys: info && dbs.reduce((sum, each) => sum + (sizes.get(each) ?? 0), 0),
      position: { dbs, cursor: '0', pending: [], refused: 0 },
      denied: [],
    }
  }
}

function cursorLost(reason: string): HeatsinkError {
  return new HeatsinkError(
    'OUT_OF_RANGE',
    `${reason}, so the scan cannot go on from where it was. Start again.`,
  )
}
