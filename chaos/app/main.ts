/** One application process: it makes calls at a steady rate until it is told to stop. */
import { Channel } from '../../src/proxy/channel.ts'
import { sumOf } from '../../src/structures/shared/groups.ts'
import { Dice } from '../dice.ts'
import { now, type Served } from '../history.ts'
import { REGISTERS } from '../keys.ts'
import { type Activity, activitiesOf } from './load.ts'
import type { AppCalls, AppPlan } from './plan.ts'
import { plant } from './planting.ts'
import { Recorder } from './recorder.ts'
import { openSystem } from './system.ts'

const TICK_MS = 40
const TICKS_PER_COUNT = 25
/** No more is started while a fault keeps this many activities waiting. */
const MAX_UNDER_WAY = 500

const plan: AppPlan = JSON.parse(process.argv[2] as string)
const dice = new Dice(plan.seed)
const system = await openSystem(plan, dice)
for (const name of plan.plants) plant(name, system, dice)

const library = 'library' in plan.via ? plan.via.library : 'proxy'
const recorder = new Recorder(system.sdk ? `${library} (${process.pid})` : library)
const deck = activitiesOf(system, recorder, dice, plan.index).flatMap((it) =>
  Array<Activity>(it.weight).fill(it),
)
const perTick = (plan.rate * TICK_MS * deck.length) / 1000 / sumOf(deck, ({ operations }) => operations)

const underWay = new Set<Promise<unknown>>()
let { round } = plan
let due = 0
let ticks = 0
let counted: Served = { sharedReads: 0, cachedReads: 0, copyReads: 0 }

function servedLately(): Served | undefined {
  const stats = system.sdk?.sink.stats()
  if (!stats) return undefined
  const before = counted
  counted = { sharedReads: stats.sharedReads, cachedReads: stats.cachedReads, copyReads: stats.copies.reads }
  return {
    sharedReads: counted.sharedReads - before.sharedReads,
    cachedReads: counted.cachedReads - before.cachedReads,
    copyReads: counted.copyReads - before.copyReads,
  }
}

function beat(served: Served | undefined): void {
  recorder.add({ type: 'beat', at: now(), client: library, served })
  recorder.flush()
}

const timer = setInterval(() => {
  beat(++ticks % TICKS_PER_COUNT === 0 ? servedLately() : undefined)
  for (due += perTick; due >= 1; due--) {
    if (underWay.size >= MAX_UNDER_WAY) continue
    const running = dice.pick(deck).run(round)
    underWay.add(running)
    void running.then(() => underWay.delete(running))
  }
}, TICK_MS)

async function stop(): Promise<void> {
  clearInterval(timer)
  await Promise.all(underWay)
  beat(servedLately())
  await system.close()
  process.disconnect()
}

new Channel(process, {
  async turnTo(next) {
    round = next
    await Promise.all(underWay)
  },
  async reach() {
    await Promise.all(REGISTERS.plain.map((key) => system.connection().get(key)))
  },
  stop: () => void stop(),
} satisfies AppCalls)
