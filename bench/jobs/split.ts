import { setTimeout as sleep } from 'node:timers/promises'
import { attach } from 'redis-heatsink'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { inParallel } from '../load/drivers.ts'

const WRITERS = 16
/** Between one writer's calls, so that the splitter and Redis also get the processor. */
const THINK_MS = 5

/** Writes to a hash through the sink, and keeps a model of it. Field `f<n>` starts as `<n>`. */
export async function start({ endpoint, key, fields }: { endpoint: Endpoint; key: string; fields: number }) {
  const hash = attach(await connectIoredis(endpoint)).hash(key)
  // Some writes add fields. NaN is a field that is not there.
  const model = Float64Array.from({ length: Math.ceil(fields * 1.1) }, (_, n) =>
    n < fields ? n : Number.NaN,
  )
  let running = true
  let writes = 0
  let slowestMs = 0

  async function write(): Promise<void> {
    const n = Math.floor(Math.random() * model.length)
    const before = model[n] as number
    const turn = writes++
    const after = [Number.NaN, turn, (before || 0) + 1][turn % 3] as number
    model[n] = after
    const startedAt = performance.now()
    if (turn % 3 === 0) await hash.delete(`f${n}`)
    else if (turn % 3 === 1) await hash.set(`f${n}`, after)
    else if ((await hash.increment(`f${n}`)) !== after) throw new Error('Wrong reply to an increment')
    slowestMs = Math.max(slowestMs, performance.now() - startedAt)
  }

  await hash.size()
  const writing = inParallel(WRITERS, async () => {
    while (running) await write().then(() => sleep(THINK_MS))
  })
  return {
    async stop() {
      running = false
      await writing
      return { writes, slowestMs }
    },
    /** How many fields are wrong, missing or extra. */
    async differences() {
      const seen = new Uint8Array(model.length)
      let wrong = 0
      let cursor: string | null = null
      do {
        const page = await hash.page({ cursor, count: 5000 })
        for (const [field, value] of page.items) {
          const n = Number(field.slice(1))
          if (model[n] !== Number(value)) wrong++
          seen[n] = 1
        }
        cursor = page.cursor as string | null
      } while (cursor)
      return model.reduce((sum, value, n) => (seen[n] || Number.isNaN(value) ? sum : sum + 1), wrong)
    },
  }
}
