import { setTimeout as sleep } from 'node:timers/promises'
import { type Clock, systemClock } from '../../base/clock.ts'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { isFull } from '../../redis/errors.ts'
import type { Key } from '../../redis/key.ts'
import { KINDS, type Kind, type Layout, type Move, newLayout } from '../buckets/layout.ts'
import { Marker, type Root } from '../buckets/marker.ts'
import { forEach, type Sender } from '../buckets/sender.ts'
import { keysOf, retire, settle } from '../buckets/upkeep.ts'
import { checkBuckets, invalid } from '../shared/checks.ts'
import { uniqueId } from '../shared/once.ts'
import { hasCode } from '../shared/script-errors.ts'
import {
  FIRST_PATIENCE_MS,
  Mover,
  type Progress,
  Spoilt,
  Superseded,
  type Surroundings,
  withoutMove,
} from './mover.ts'
import { ADOPT, RELEASE, STOP_LOG } from './scripts.ts'
import { DEFAULT_RATE, Throttle } from './throttle.ts'

/** A splitter that took over, and then changed nothing for this long, is taken to be dead. */
const SILENCE_MS = 15_000
const POLL_MS = 50

export interface SplitOptions {
  /** Null makes it a plain key again. */
  buckets: number | null
  /** Members read a second. */
  rate?: number | undefined
  signal?: AbortSignal | undefined
  onProgress?: ((progress: Progress) => void) | undefined
  clock?: Clock
}

export interface SplitResult {
  /** False if it already had this layout. */
  changed: boolean
  /** How many both generations had at the switch, if this run made one. */
  verified: number | null
}

/** The type of the collection, or an error that says why the key cannot be split. */
export function kindOf(marker: Marker, root: Root): Kind {
  if (root.markerLost) throw marker.lost(root)
  const kind = KINDS.find((it) => it === (root.layout?.type ?? root.holds))
  if (kind) return kind
  throw invalid(
    root.holds === 'none'
      ? `${marker.label} does not exist. Give the name as Redis stores it, with any keyPrefix, and the right db in the URL`
      : `${marker.label} is a ${root.holds}, and only hashes, sets and sorted sets can be split`,
  )
}

export function assertReversible(marker: Marker, layout: Layout | undefined): void {
  if (layout?.cap === undefined) return
  throw invalid(
    `${marker.label} is a leaderboard with a cap, which a plain key cannot record; use --buckets 1 instead`,
  )
}

/** Brings a collection to a layout from whatever state it is in. It can be stopped at any point and run again. */
export function split(sender: Sender, key: Key, options: SplitOptions): Promise<SplitResult> {
  return new Splitter(new Marker(sender, key), options).run()
}

/** Puts back a marker that was deleted or evicted. False if it was not lost. */
export async function restoreMarker(sender: Sender, key: Key, onlyLook = false): Promise<boolean> {
  const marker = new Marker(sender, key)
  for (let restored = false; ; ) {
    const root = await marker.read()
    if (!root.markerLost || root.holds !== 'none') {
      kindOf(marker, root)
      return restored
    }
    if (onlyLook) return true
    restored = await marker.swap(root.text, root.layout, true)
  }
}

class Splitter {
  private readonly marker: Marker
  private readonly plain: boolean
  /** A plain key is reached through a single bucket, which is then renamed. */
  private readonly buckets: number
  private readonly around: Surroundings
  private readonly result: SplitResult = { changed: false, verified: null }

  constructor(marker: Marker, options: SplitOptions) {
    const { buckets, rate = DEFAULT_RATE, signal, onProgress = noop, clock = systemClock } = options
    this.marker = marker
    this.plain = buckets === null
    this.buckets = checkBuckets(buckets ?? 1) as number
    this.around = { clock, throttle: new Throttle(rate, clock, signal), onProgress }
  }

  async run(): Promise<SplitResult> {
    const { marker, result } = this
    for (; ; result.changed = true) {
      await this.around.throttle.spend(0, 0)
      const root = await settle(marker)
      const { layout, text } = root
      // An empty collection leaves no key when it becomes plain.
      if (!layout && this.plain && result.changed) return result
      const kind = kindOf(marker, root)
      if (this.plain) assertReversible(marker, layout)
      if (!layout) {
        if (this.plain) return result
        const adopted = newLayout(kind, 1, 'ready')
        await marker.sender.eval(ADOPT, this.keysOfOnlyBucket(adopted), [kind, JSON.stringify(adopted)])
      } else if (layout.retired.length > 0) {
        await this.cleanUp(layout)
      } else if (layout.move && layout.move.to.buckets !== this.buckets) {
        await marker.swap(text, withoutMove(layout, layout.move))
      } else if (layout.current.buckets !== this.buckets) {
        await this.move(layout, text)
      } else if (this.plain) {
        const args = [text, String(layout.expiresAt)]
        const reply = await marker.sender.eval(RELEASE, this.keysOfOnlyBucket(layout), args)
        if (!Array.isArray(reply)) throw marker.bucketLost()
      } else {
        return result
      }
    }
  }

  private keysOfOnlyBucket({ current }: Layout) {
    return [...keysOf(this.marker.names.bucket(current, 0)), ...this.marker.keys]
  }

  private async move(before: Layout, text: string): Promise<void> {
    const { marker } = this
    const attempt = before.attempt + 1
    const move: Move = {
      ...(before.move ?? { to: { id: uniqueId(), buckets: this.buckets } }),
      owner: uniqueId(),
      fence: attempt,
      patienceMs: FIRST_PATIENCE_MS,
    }
    const layout = { ...before, attempt, move }
    if (!(await marker.swap(text, layout))) return
    const mover = new Mover(marker, layout, move, this.around)
    try {
      this.result.verified = await mover.run()
    } catch (error) {
      if (error instanceof Superseded) return this.follow(layout)
      const full = isFull(error)
      if (!full && !(error instanceof Spoilt) && !hasCode(error, 'LAYOUT_CONFLICT', 'BUCKET_LOST'))
        throw error
      await mover.abandon().catch(noop)
      const latest = (await marker.read()).layout
      if (latest && !latest.move) await this.cleanUp(latest)
      if (error instanceof HeatsinkError) throw error
      const cause = full ? 'Redis ran out of memory' : (error as Error).message
      throw new HeatsinkError(
        'BUSY',
        `${cause}, so the copy was dropped. ${marker.label} is unharmed; check that Redis has room, and run the command again`,
      )
    }
  }

  /** Waits for another splitter that has the same goal. */
  private async follow({ id }: Layout): Promise<void> {
    const { clock, throttle, onProgress } = this.around
    onProgress({ stage: 'wait', members: 0 })
    for (let last = '', since = clock.now(); clock.now() - since < SILENCE_MS; await sleep(POLL_MS)) {
      await throttle.spend(0, 0)
      const { layout, holds } = await this.marker.read()
      if (!layout && this.plain && holds !== 'none') return
      if (
        layout?.id !== id ||
        layout.phase !== 'ready' ||
        (layout.move?.to ?? layout.current).buckets !== this.buckets
      )
        throw new HeatsinkError(
          'BUSY',
          `${this.marker.label} was deleted, or another split took it towards another layout, so this one stopped`,
        )
      if (!layout.move) return
      const state = JSON.stringify([layout.move, layout.attempt])
      if (state !== last) [last, since] = [state, clock.now()]
    }
  }

  private async cleanUp(layout: Layout): Promise<void> {
    const { marker } = this
    this.around.onProgress({ stage: 'clean up', members: 0 })
    const args = [String(layout.attempt)]
    await forEach(marker.names.buckets(layout.current), (it) =>
      marker.sender.eval(STOP_LOG, keysOf(it), args),
    )
    await retire(marker, layout.type, layout.retired)
    const gone = new Set(layout.retired.map(({ id }) => id))
    await marker.update((it) => ({ ...it, retired: it.retired.filter(({ id }) => !gone.has(id)) }))
  }
}
