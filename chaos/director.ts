import { setTimeout as sleep } from 'node:timers/promises'
import type { Dice } from './dice.ts'
import { FAULTS, type FaultName } from './faults/all.ts'
import { now } from './history.ts'
import { healthy, PATIENCE_MS, waitFor } from './world/nodes.ts'
import { Rounds } from './world/rounds.ts'
import type { World } from './world/world.ts'

export interface Script {
  durationMs: number
  faults: FaultName[]
  signal: AbortSignal
  log(line: string): void
}

const EARLY_PART = 0.25
/** For a client's reconnection timers, of which one successful call says nothing. */
const GRACE_MS = 300
/** About what a second of load buys, for each operation a second. */
const UNITS_PER_OPERATION = 0.025

/** Runs one fault after another, each in a round of its own, and lets everything recover in between. */
export class Director {
  begunAt = now()
  readonly faults: Record<string, number> = {}
  private readonly world: World
  private readonly dice: Dice
  private readonly script: Script
  private rounds!: Rounds

  constructor(world: World, dice: Dice, script: Script) {
    this.world = world
    this.dice = dice
    this.script = script
  }

  async direct(): Promise<void> {
    const { world, script } = this
    await world.startRedis()
    this.rounds = new Rounds(world.cluster)
    await this.open(0)
    this.disturb(true)
    await world.startProcesses()
    try {
      await this.recover()
      this.begunAt = now()
      for (const name of this.schedule()) await this.play(name)
      await this.finish()
    } catch (error) {
      if (script.signal.aborted) throw error
      world.setting.findings.add('no-recovery', now(), (error as Error).message)
    }
  }

  /** Every fault comes once before any comes again. */
  private *schedule(): Generator<FaultName> {
    const { durationMs, faults } = this.script
    const part = (): number => (now() - this.begunAt) / durationMs
    const isDue = (name: FaultName): boolean => part() < (FAULTS[name].early ? EARLY_PART : 1)
    while (faults.some(isDue)) for (const name of this.dice.shuffled(faults)) if (isDue(name)) yield name
  }

  private async play(name: FaultName): Promise<void> {
    const { world, script } = this
    const { run, unnoticed } = FAULTS[name]
    await sleep(this.dice.between(500, 1200), undefined, { signal: script.signal })
    script.log(`${((now() - this.begunAt) / 1000).toFixed(1).padStart(7)} s  ${name}`)
    this.faults[name] = (this.faults[name] ?? 0) + 1
    if (!unnoticed) this.disturb(true)
    await run(world, this.dice.fork())
    if (!unnoticed) await this.recover()
    const ended = world.round
    await this.open(ended + 1)
    await this.within(
      `the calls made during ${name} to end`,
      world.apps.map(({ channel }) => channel.call('turnTo', world.round)),
    )
    await this.close(ended)
  }

  private async recover(): Promise<void> {
    await healthy(this.world.cluster)
    const reaching = this.world.apps.map(({ name, channel }) =>
      waitFor(`the ${name} to reach every node`, () => channel.call('reach').then(() => true)),
    )
    await this.within('the applications to recover', reaching)
    await sleep(GRACE_MS)
    this.disturb(false)
  }

  private async finish(): Promise<void> {
    const { apps, round, hub, agents } = this.world
    await hub.inTouch(agents)
    const ends = apps.map((app) => {
      app.ending = true
      return app.channel.call('stop').then(() => Promise.all([app.closed, app.heard]))
    })
    await this.within('the applications to end by themselves', ends)
    await this.close(round)
  }

  /** Its structures are on the replicas before any fault, so a failover cannot take them whole. */
  private async open(round: number): Promise<void> {
    const { world } = this
    await this.rounds.open(
      round,
      Math.ceil(world.setting.rate * UNITS_PER_OPERATION * this.dice.between(1, 5)),
    )
    await healthy(world.cluster)
    world.round = round
  }

  private async close(round: number): Promise<void> {
    const { merge, findings } = this.world.setting
    merge.add(await this.rounds.close(round))
    await this.rounds.checkKeys(findings)
  }

  private disturb(on: boolean): void {
    this.world.setting.merge.add({ type: 'disturbance', at: now(), on })
  }

  private async within(what: string, work: Promise<unknown>[]): Promise<void> {
    const done = new AbortController()
    const late = sleep(PATIENCE_MS, undefined, { signal: done.signal }).then(() => {
      throw new Error(`Timed out waiting for ${what}`)
    })
    await Promise.race([Promise.all(work), late]).finally(() => done.abort())
  }
}
