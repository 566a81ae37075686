import type { Cluster, Redis } from 'ioredis'
import { OverloadError } from '../engine/overload/errors.ts'
import { type Argument, parseKey, toArgument } from '../redis/key.ts'

const TICK_MS = 5
/** Reads that a stall has cost are not made up for. */
const MAX_GAP_MS = 100
const MAX_IN_FLIGHT = 500
const MAX_FAILURES_IN_A_ROW = 50

export type Client = Redis | Cluster

/** Each takes constant time and gives a number, so the load is bounded whatever the key holds, and no value is read. */
const LENGTHS = {
  none: 'strlen',
  string: 'strlen',
  hash: 'hlen',
  list: 'llen',
  set: 'scard',
  zset: 'zcard',
} as const

export interface Aim {
  key: Argument
  read: (typeof LENGTHS)[keyof typeof LENGTHS] | 'exists'
}

export async function aimAt(client: Client, printed: string): Promise<Aim> {
  const key = toArgument(parseKey(printed))
  return { key, read: LENGTHS[(await client.type(key)) as keyof typeof LENGTHS] ?? 'exists' }
}

/** Reads at an even pace. It stops by itself at its deadline, or when Redis keeps failing. */
export class Storm {
  reads = 0
  /** Why it stopped before it was told to. */
  fault: Error | undefined
  private readonly timer: NodeJS.Timeout
  private readonly inFlight = new Set<Promise<void>>()
  private failures = 0

  /** `deadline` is by `performance.now()`. */
  constructor(clients: Client[], aims: Aim[], perSecOnEach: number, deadline: number) {
    let [owed, before] = [0, performance.now()]
    this.timer = setInterval(() => {
      const now = performance.now()
      if (now >= deadline || this.fault) return clearInterval(this.timer)
      owed += (Math.min(now - before, MAX_GAP_MS) * perSecOnEach * aims.length) / 1000
      before = now
      for (; owed >= 1 && this.inFlight.size < MAX_IN_FLIGHT; owed--) {
        const turn = this.reads++
        this.read(
          clients[Math.floor(turn / aims.length) % clients.length] as Client,
          aims[turn % aims.length] as Aim,
        )
      }
      owed %= 1
    }, TICK_MS)
  }

  async stop(): Promise<void> {
    clearInterval(this.timer)
    await Promise.all(this.inFlight)
  }

  private read(client: Client, { key, read }: Aim): void {
    const method: (key: Argument) => Promise<number> = client[read]
    const call: Promise<void> = method
      .call(client, key)
      .then(
        () => {
          this.failures = 0
        },
        (error: Error) => {
          if (!(error instanceof OverloadError) && ++this.failures >= MAX_FAILURES_IN_A_ROW)
            this.fault ??= error
        },
      )
      .finally(() => this.inFlight.delete(call))
    this.inFlight.add(call)
  }
}
