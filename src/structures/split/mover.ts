/**
 * Moves a collection from one generation of buckets to another. The switch is a two-phase commit:
 *
 * 1. The splitter raises the marker's attempt, and seals every source with that number. Calls now wait.
 * 2. It copies the last changes, and checks that both generations have as many members.
 * 3. It switches the marker, but only if the attempt is still the same.
 *
 * A caller that has waited too long raises the attempt instead, which voids the seals and rules out step 3.
 * So a splitter that dies at any point holds nobody up for long, and leaves one generation with every write.
 */
import type { Clock } from '../../base/clock.ts'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Checkpoint, Layout, Move } from '../buckets/layout.ts'
import type { Marker } from '../buckets/marker.ts'
import { applyTtl, createBuckets } from '../buckets/upkeep.ts'
import type { Throttle } from './throttle.ts'
import { Halted, Transfer } from './transfer.ts'

export const FIRST_PATIENCE_MS = 250
const MAX_PATIENCE_MS = 4000
const MAX_SWITCHES = 8
const MAX_VERIFICATIONS = 3
const CATCH_UP = { everyMs: 1000, forMs: 2000, leave: 100 }

export interface Progress {
  stage: 'copy' | 'verify' | 'switch' | 'clean up' | 'wait'
  /** Read so far while copying or verifying. */
  members: number
}

export interface Surroundings {
  clock: Clock
  throttle: Throttle
  onProgress(progress: Progress): void
}

/** The move is no longer this splitter's. */
export class Superseded extends Error {}

/** The copy cannot be trusted or finished. The current generation is unharmed. */
export class Spoilt extends Error {}

const startOf = (pass: Checkpoint['pass']): Checkpoint => ({ pass, bucket: 0, cursor: '0', members: 0 })

export class Mover {
  private readonly marker: Marker
  private readonly layout: Layout
  private readonly move: Move
  private readonly around: Surroundings
  private readonly transfer: Transfer

  /** `layout` is as this splitter stored it when it claimed `move`. */
  constructor(marker: Marker, layout: Layout, move: Move, around: Surroundings) {
    this.marker = marker
    this.layout = layout
    this.move = move
    this.around = around
    this.transfer = new Transfer(marker, layout, move, around.clock)
  }

  /** Gives the number of members at the switch. */
  async run(): Promise<number> {
    try {
      let at = await this.prepare()
      if (at.pass === 'copy') {
        await this.pass(at)
        at = startOf('verify')
      }
      // A scan that resumed on another node, after a failover or resharding, may have missed members.
      for (let pass = 0; pass < MAX_VERIFICATIONS; pass++, at = startOf('verify')) {
        await this.pass(at)
        const members = await this.switchOver()
        if (members !== undefined) return members
      }
      throw new Spoilt(
        'The new buckets keep differing from the old, as they can after a failover lost writes',
      )
    } catch (error) {
      throw error instanceof Halted ? await this.explain(error) : error
    }
  }

  /** Gives the new buckets up, for the next round of the splitter to delete. */
  async abandon(): Promise<void> {
    await this.change(withoutMove)
  }

  private async prepare(): Promise<Checkpoint> {
    const { marker, move, transfer } = this
    if (!move.at) {
      await createBuckets(marker, this.layout, move.to)
      // A change of TTL meanwhile passed over buckets that did not exist yet.
      const latest = await this.change((it) => it)
      if (latest.ttlChanges !== this.layout.ttlChanges) await applyTtl(marker, latest)
      await transfer.startLogs()
    }
    await transfer.countTargets()
    const at = move.at ?? startOf('copy')
    await this.save(at)
    return at
  }

  private async pass(from: Checkpoint): Promise<void> {
    const { transfer } = this
    const { clock, throttle, onProgress } = this.around
    let caughtUpAt = Number.NEGATIVE_INFINITY
    for (let at = from; at.bucket < transfer.sources.length; ) {
      onProgress({ stage: at.pass, members: at.members })
      if (clock.now() - caughtUpAt >= CATCH_UP.everyMs) {
        await transfer.catchUp(transfer.sources, CATCH_UP.leave, CATCH_UP.forMs)
        caughtUpAt = clock.now()
      }
      at = await transfer.scan(at, throttle)
      await this.save(at)
    }
  }

  /** Nothing if the generations differ. */
  private async switchOver(): Promise<number | undefined> {
    const { transfer } = this
    for (let tries = 0; tries < MAX_SWITCHES; tries++) {
      this.around.onProgress({ stage: 'switch', members: 0 })
      await this.around.throttle.spend(0, 0)
      const patienceMs = Math.min(MAX_PATIENCE_MS, FIRST_PATIENCE_MS * 2 ** tries)
      await transfer.catchUp(
        transfer.sources,
        Math.floor(CATCH_UP.leave / transfer.sources.length),
        CATCH_UP.forMs,
      )
      const { attempt } = await this.change((it, move) => ({
        ...voidSeals(it),
        move: { ...move, patienceMs },
      }))
      try {
        const { members, behind } = await transfer.seal(attempt)
        if (!(await transfer.catchUp(behind, 0, patienceMs))) continue
        const equal = (await transfer.countTargets()) === members
        const after = await this.marker.update((it) =>
          equal && it.attempt === attempt && this.owns(it) ? switched(it, this.move) : undefined,
        )
        if (after?.current.id === this.move.to.id) return members
        if (after?.attempt === attempt && this.owns(after)) return undefined
      } finally {
        // Waiting callers do this themselves if it fails.
        await this.marker
          .update((it) => (it.attempt === attempt && this.owns(it) ? voidSeals(it) : undefined))
          .catch(noop)
      }
    }
    throw new HeatsinkError(
      'BUSY',
      `Writes to ${this.marker.label} came faster than they could be copied. Run the command again from nearer to Redis or at a quieter time; it resumes`,
    )
  }

  private async explain({ side, reason }: Halted): Promise<Error> {
    const { layout } = await this.marker.read()
    if (reason === 'fenced' || !layout || !this.owns(layout)) return new Superseded()
    if (side === 'target') return new Spoilt('A new bucket was evicted or deleted')
    if (reason === 'unlogged')
      return new Spoilt('The log of recent writes was evicted, or grew too long while no split ran')
    return this.marker.bucketLost()
  }

  private owns(layout: Layout): boolean {
    return layout.phase === 'ready' && layout.move?.owner === this.move.owner
  }

  private async save(at: Checkpoint): Promise<void> {
    await this.change((it, move) => ({ ...it, move: { ...move, at } }))
  }

  private async change(change: (layout: Layout, move: Move) => Layout): Promise<Layout> {
    const after = await this.marker.update((it) => {
      if (!it.move || !this.owns(it)) throw new Superseded()
      return change(it, it.move)
    })
    if (!after) throw new Superseded()
    return after
  }
}

const voidSeals = (layout: Layout): Layout => ({ ...layout, attempt: layout.attempt + 1 })

function switched(layout: Layout, { to }: Move): Layout {
  return { ...layout, current: to, move: undefined, retired: [...layout.retired, layout.current] }
}

export function withoutMove(layout: Layout, { to }: Move): Layout {
  return { ...voidSeals(layout), move: undefined, retired: [...layout.retired, to] }
}
