import type { Redis } from 'ioredis'
import { type ClientOptions, connect, sinkOf } from '../load/contenders.ts'
import { uniformKey } from '../load/data.ts'
import { Driver } from '../load/drivers.ts'
import { seededRandom } from '../load/numbers.ts'
import { pickedKeys } from '../load/workloads.ts'

const JUMP_SHARE = 0.1
const NEVER = Number.POSITIVE_INFINITY

/** What happened to one key after its jump. Times are milliseconds since the jump. */
class Jump {
  readonly key: string
  readonly #onWire: string
  readonly #startedAt = performance.now()
  hotMs = NEVER
  /** When more reads had been answered than sent, which only sharing or caching can cause. */
  sharedMs = NEVER
  /** When the first read made after the key's last trip to Redis was answered. */
  absorbedMs = NEVER
  answered = 0
  sent = 0

  constructor(key: string) {
    this.key = key
    this.#onWire = `\r\n${key}\r\n`
  }

  elapsed(): number {
    return performance.now() - this.#startedAt
  }

  sawWrite(chunk: string | Buffer): void {
    for (let at = chunk.indexOf(this.#onWire); at >= 0; at = chunk.indexOf(this.#onWire, at + 1)) {
      this.sent++
      this.absorbedMs = NEVER
    }
  }

  async read(get: (key: string) => Promise<unknown>): Promise<unknown> {
    const sentBefore = this.sent
    const reply = await get(this.key)
    if (++this.answered > this.sent) this.sharedMs = Math.min(this.sharedMs, this.elapsed())
    if (this.sent === sentBefore) this.absorbedMs = Math.min(this.absorbedMs, this.elapsed())
    return reply
  }
}

export async function start(options: ClientOptions) {
  const client = await connect(options)
  const random = seededRandom()
  let jump: Jump | undefined

  // The socket is the witness, so the result does not rest on Heatsink's own counters.
  const { stream } = client.ioredis as Redis
  const write = stream.write.bind(stream) as (...args: unknown[]) => boolean
  stream.write = (chunk: string | Buffer, ...rest: unknown[]) => {
    jump?.sawWrite(chunk)
    return write(chunk, ...rest)
  }
  sinkOf(client).on('hot', ({ key }) => {
    if (jump?.key === key) jump.hotMs = Math.min(jump.hotMs, jump.elapsed())
  })
  const driver = new Driver(
    pickedKeys(
      (key) => (key === jump?.key ? jump.read(client.get) : client.get(key)),
      () => (jump && random() < JUMP_SHARE ? jump.key : uniformKey(random)),
    ),
  )

  return {
    warmUp: (ms: number) => driver.warmUp(ms),
    async trial(watchMs: number) {
      // A varying wait, so that jumps fall at every phase of the detector's windows.
      await driver.saturate(10 + random() * 50)
      const watched = new Jump(uniformKey(random))
      jump = watched
      const { calls, ms } = await driver.saturate(watchMs)
      jump = undefined
      if (watched.sent === 0) throw new Error('The key was never seen on the socket, so nothing was measured')
      return {
        hotMs: watched.hotMs,
        sharedMs: Math.max(watched.hotMs, watched.sharedMs),
        // A gap at the very end does not show that reads have stopped.
        absorbedMs: watched.absorbedMs < watchMs * 0.75 ? watched.absorbedMs : NEVER,
        sentShare: watched.sent / watched.answered,
        perSec: (calls / ms) * 1000,
      }
    },
  }
}
