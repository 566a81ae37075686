import { setTimeout as sleep } from 'node:timers/promises'

interface Client {
  get(key: string): Promise<string | null>
  incr(key: string): Promise<number>
}

/**
 * Records increments and reads of one counter, and checks them afterwards. A read is too stale if a larger value
 * had been acknowledged more than `maxStale` before the call, or to the same client at any time before it.
 */
export class History {
  reads = 0
  readonly #key: string
  readonly #acks: { value: number; at: number }[] = []
  readonly #seen: { value: number; calledAt: number; own: number }[] = []
  readonly #own = new Map<Client, number>()
  readonly #loops: Promise<void>[] = []
  #running = true

  constructor(key: string) {
    this.#key = key
  }

  get writes(): number {
    return this.#acks.length
  }

  write(client: Client, everyMs: number): void {
    this.#repeat(everyMs, async () => {
      const value = await client.incr(this.#key)
      this.#acks.push({ value, at: performance.now() })
      this.#own.set(client, value)
    })
  }

  read(client: Client, everyMs: number): void {
    this.#repeat(everyMs, async () => {
      const call = { calledAt: performance.now(), own: this.#own.get(client) ?? 0 }
      this.#seen.push({ ...call, value: Number(await client.get(this.#key)) })
      this.reads++
    })
  }

  /** Stops the traffic. `truth` reads the original. */
  async check(maxStale: number, truth: () => Promise<unknown>) {
    this.#running = false
    await Promise.all(this.#loops)
    const last = Number(await truth())
    const ages = this.#seen.map(({ value, calledAt }) => {
      const outdated = this.#acks.find((ack) => ack.value > value)
      return outdated ? calledAt - outdated.at : 0
    })
    const kept = new Set(this.#acks.map(({ value }) => value).filter((value) => value <= last))
    return {
      stalestMs: ages.reduce((most, age) => Math.max(most, age), 0),
      tooStale: ages.filter((age) => age > maxStale).length,
      missedOwnWrites: this.#seen.filter(({ value, own }) => value < own).length,
      lostWrites: this.writes - kept.size,
    }
  }

  #repeat(everyMs: number, step: () => Promise<void>): void {
    const loop = async () => {
      // A call that fails has no answer to judge.
      while (this.#running)
        await step().then(
          () => sleep(everyMs),
          () => sleep(everyMs),
        )
    }
    this.#loops.push(loop())
  }
}
