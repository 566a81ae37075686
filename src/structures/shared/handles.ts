import { LRUCache } from 'lru-cache'
import { type Clock, systemClock } from '../../base/clock.ts'

const MAX_HANDLES = 1000
const SWEEP_MS = 30_000

interface Entry<Handle extends object> {
  /** Set if it has been opened since the last sweep. */
  held: Handle | undefined
  readonly weak: WeakRef<Handle>
}

/**
 * The handles opened most recently, so that opening one in each request shares its layout and its batches.
 * A handle that drops out goes on working: its state is only a cache of what Redis holds. One that is no longer
 * opened is kept only while something else uses it, so names that come and go do not add up.
 */
export class Handles<Handle extends object> {
  private recent: LRUCache<string, Entry<Handle>> | undefined
  private readonly max: number
  private readonly clock: Clock
  private sweptAt = 0

  constructor(max: number = MAX_HANDLES, clock: Clock = systemClock) {
    this.max = max
    this.clock = clock
  }

  /** `settings` are the checked options, in a fixed order. Other settings give another handle. */
  open(name: string, settings: readonly unknown[], create: () => Handle): Handle {
    this.recent ??= new LRUCache({ max: this.max })
    const id = `${JSON.stringify(settings)}${name}`
    const known = this.recent.get(id)
    if (known) known.held ??= known.weak.deref()
    if (known?.held) return known.held
    this.sweep(this.recent)
    const handle = create()
    this.recent.set(id, { held: handle, weak: new WeakRef(handle) })
    return handle
  }

  private sweep(entries: LRUCache<string, Entry<Handle>>): void {
    const now = this.clock.now()
    if (now - this.sweptAt < SWEEP_MS) return
    this.sweptAt = now
    for (const [id, entry] of [...entries]) {
      if (entry.weak.deref()) entry.held = undefined
      else entries.delete(id)
    }
  }
}
