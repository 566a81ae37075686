import type { Redis } from 'ioredis'
import { isUnavailable } from '../../redis/errors.ts'
import { type Key, toArgument } from '../../redis/key.ts'
import type { RedisNode } from '../connect/connect.ts'
import { sizeByPipeline } from './size-by-pipeline.ts'
import { sizeByScript } from './size-by-script.ts'
import type { Step, StepResult } from './sizing.ts'
import type { SizedKey } from './types.ts'

/** In small keys: about a millisecond of a server's time. */
export const STEP_BUDGET = 300

/** Sizes keys on one connection of its own, in the cheapest way that the server allows. */
export class Sizer {
  /** Commands that the server refused. Without `memory`, sizes are guesses. */
  readonly denied = new Set<string>()
  /** Whether counting elements leaves LRU and LFU data alone: from Redis 7.2. */
  readonly noTouch: boolean
  readonly redis: Redis
  readonly #scripts: ('_ro' | '')[] = ['_ro', '']
  #db = 0

  static async open(node: RedisNode): Promise<Sizer> {
    const redis = await node.open(0)
    const noTouch = await redis.call('client', 'no-touch', 'on').catch(() => false)
    return new Sizer(redis, noTouch !== false)
  }

  private constructor(redis: Redis, noTouch: boolean) {
    this.redis = redis
    this.noTouch = noTouch
  }

  get scripted(): boolean {
    return this.#scripts.length > 0
  }

  async step(step: Step): Promise<StepResult> {
    if (step.db !== this.#db) {
      await this.redis.select(step.db)
      this.#db = step.db
    }
    for (let suffix = this.#scripts[0]; suffix !== undefined; suffix = this.#scripts[0]) {
      try {
        return await sizeByScript(this.redis, step, suffix)
      } catch (error) {
        if (isUnavailable(error as Error)) throw error
        // Scripts are denied, or a command or key inside this one is. Plain commands can tell which.
        this.#scripts.shift()
      }
    }
    return sizeByPipeline(this.redis, step, this.denied)
  }

  /** With their elements counted. Keys that are missing or refused are left out. */
  async size(keys: Key[], db: number): Promise<SizedKey[]> {
    const sized: SizedKey[] = []
    const countFrom = { string: 0, collection: 0 }
    for (let at = 0; at < keys.length; ) {
      const names = keys.slice(at, at + STEP_BUDGET).map(toArgument)
      const result = await this.step({ db, names, budget: STEP_BUDGET, countFrom })
      sized.push(...result.sized())
      at += names.length - result.rest.length
    }
    return sized
  }

  close(): void {
    this.redis.disconnect()
  }
}
