// The shop's application. It has a process to itself, so the storm cannot delay the bystanders'
// event loop, and each run starts with nothing compiled or learnt in an earlier one.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { attach } from '../index.ts'
import { startFleet } from './fleet.ts'
import {
  ABSORBED_SHARE,
  type AppMessage,
  type AppPlan,
  BROWSING_PER_SEC,
  type FleetPlan,
  RULES,
  STORM_PER_SEC,
  type StormFigures,
} from './plan.ts'
import { cardKey, connect, PRODUCTS, SALE_KEY } from './shop.ts'
import { Traffic } from './traffic.ts'

type Sink = ReturnType<typeof attach>

const CALM_MS = 500
const PROGRESS_MS = 100

const send = (message: AppMessage) => process.send?.(message)
const onError = (error: Error) =>
  process.send?.({ type: 'failed', reason: error.message }, () => process.exit(1))

/** Each call says whether the reads since the call before it were absorbed. */
function absorptionProbe(sink: Sink): () => boolean {
  let before = sink.stats()
  return () => {
    const now = sink.stats()
    const reads = now.reads - before.reads
    const spared = now.sharedReads + now.cachedReads - before.sharedReads - before.cachedReads
    before = now
    return reads > 0 && spared >= reads * ABSORBED_SHARE
  }
}

async function storm(read: () => Promise<unknown>, durationMs: number, sink?: Sink): Promise<StormFigures> {
  let detectMs: number | null = null
  let absorbMs: number | null = null
  const isAbsorbed = sink && absorptionProbe(sink)
  const onTick = () => {
    if (absorbMs === null && isAbsorbed?.()) absorbMs = traffic.elapsedMs
  }
  sink?.on('hot', ({ key }) => {
    if (key === SALE_KEY) detectMs ??= traffic.elapsedMs
  })

  const traffic: Traffic = new Traffic({ perSecond: STORM_PER_SEC, read, onTick, onError })
  const progress = setInterval(
    () => send({ type: 'progress', reads: traffic.answered, elapsedMs: traffic.elapsedMs }),
    PROGRESS_MS,
  )
  await sleep(durationMs)
  clearInterval(progress)
  await traffic.stop()
  const { answered, turnedAway, elapsedMs, latency } = traffic
  return { reads: answered, turnedAway, elapsedMs, ...latency, detectMs, absorbMs }
}

async function run({ seeds, mode, durationMs }: AppPlan): Promise<void> {
  const redis = await connect(seeds)
  const sink = mode === 'bare' ? undefined : attach(redis, { rules: RULES[mode] })

  // From here on the application is the same in every mode.
  new Traffic({ perSecond: BROWSING_PER_SEC, read: (n) => redis.hgetall(cardKey(n % PRODUCTS)), onError })
  await sleep(CALM_MS)
  send({ type: 'ready' })
  await once(process, 'message')
  send({ type: 'done', figures: await storm(() => redis.get(SALE_KEY), durationMs, sink) })
}

process.on('disconnect', () => process.exit())
const plan: AppPlan | FleetPlan = JSON.parse(process.argv[2] as string)
if ('mode' in plan) run(plan).catch(onError)
else startFleet(plan).then(() => send({ type: 'ready' }), onError)
