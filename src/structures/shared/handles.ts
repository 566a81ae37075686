import { LRUCache } from 'lru-cache'

const MAX_HANDLES = 1000

/**
 * The handles opened most recently, so that opening one in each request shares its layout and its batches.
 * A handle that drops out goes on working: its state is only a cache of what Redis holds.
 */
export class Handles<Handle extends object> {
  private recent: LRUCache<string, Handle> | undefined
  private readonly max: number

  constructor(max: number = MAX_HANDLES) {
    this.max = max
  }

  /** `settings` are the checked options, in a fixed order. Other settings give another handle. */
  open(name: string, settings: readonly unknown[], create: () => Handle): Handle {
    this.recent ??= new LRUCache({ max: this.max })
    const id = `${JSON.stringify(settings)}${name}`
    const known = this.recent.get(id)
    if (known) return known
    const handle = create()
    this.recent.set(id, handle)
    return handle
  }
}
