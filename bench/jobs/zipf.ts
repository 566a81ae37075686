import { type ClientOptions, connect, sinkOf } from '../load/contenders.ts'
import { CATALOGUE_KEYS, catalogueKey } from '../load/data.ts'
import { Driver } from '../load/drivers.ts'
import { seededRandom, zipfSampler } from '../load/numbers.ts'
import { pickedKeys } from '../load/workloads.ts'

// Coprime with the key count, so ranks map one to one onto ids that say nothing about heat.
const SCATTER = 7919

export async function start(options: ClientOptions) {
  const client = await connect(options)
  const nextRank = zipfSampler(CATALOGUE_KEYS, 0.99, seededRandom())
  const counts = new Uint32Array(CATALOGUE_KEYS)
  const driver = new Driver(
    pickedKeys(client.get, () => {
      const id = ((nextRank() + 1) * SCATTER) % CATALOGUE_KEYS
      counts[id] = (counts[id] as number) + 1
      return catalogueKey(id)
    }),
  )

  return {
    warmUp: (ms: number) => driver.warmUp(ms),
    async compare(durationMs: number, top: number) {
      counts.fill(0)
      const { calls, ms } = await driver.saturate(durationMs)
      const reported = sinkOf(client).hotKeys()
      const truth = [...counts.keys()]
        .filter((id) => counts[id])
        .sort((a, b) => (counts[b] as number) - (counts[a] as number))
        .slice(0, top)
        .map((id) => ({ key: catalogueKey(id), perSec: ((counts[id] as number) / ms) * 1000 }))
      const reportedTop = new Set(reported.slice(0, top).map(({ key }) => key))
      const rates = new Map(reported.map(({ key, readsPerSec }) => [key, readsPerSec]))
      return {
        perSec: (calls / ms) * 1000,
        found: truth.filter(({ key }) => reportedTop.has(key)).length,
        errors: truth.map(({ key, perSec }) => Math.abs((rates.get(key) ?? 0) / perSec - 1)),
      }
    },
  }
}
