import type { Engine } from '../engine/engine.ts'
import type { Link } from '../engine/link.ts'
import { SLOT_COUNT } from '../redis/slots.ts'
import { type Primary, primariesOf } from '../redis/tags.ts'

export const NO_NODE = 'unassigned'

/** A client's view of which primary serves each slot. */
export class SlotMap {
  private readonly link: Pick<Link, 'nodeOf'>
  /** The client's table of slots. Undefined if it has none, or none yet. */
  private readonly table: () => unknown
  private readonly ownerOf: (slot: number) => string | undefined
  private known: { table: unknown; primaries: Primary[] } | undefined

  constructor(link: SlotMap['link'], table: SlotMap['table'], ownerOf: SlotMap['ownerOf']) {
    this.link = link
    this.table = table
    this.ownerOf = ownerOf
  }

  primaries(): readonly Primary[] {
    const { link, known } = this
    const table = this.table()
    if (known && known.table === table && known.primaries.every(({ node, tag }) => link.nodeOf(tag) === node))
      return known.primaries
    const primaries = table ? primariesOf(this.ownerOf) : [{ node: link.nodeOf('0'), tag: '0' }]
    const same = known && JSON.stringify(primaries) === JSON.stringify(known.primaries)
    this.known = { table, primaries: same ? known.primaries : primaries }
    return this.known.primaries
  }

  /** Reads the table anew, and returns text that changes when any slot's owner does. */
  refresh(): string {
    if (this.known) this.known.table = null
    let layout = ''
    let previous: string | undefined
    for (let slot = 0; slot < SLOT_COUNT; slot++) {
      const owner = this.ownerOf(slot)
      if (owner !== previous) layout += `${slot} ${owner} `
      previous = owner
    }
    return layout
  }
}

/** Returns the function to call whenever the client may have changed its slot map. */
export function followSlots(engine: Engine, slotMap: SlotMap): () => void {
  let layout = slotMap.refresh()
  return () => {
    const previous = layout
    layout = slotMap.refresh()
    // The old owner of a slot sends no invalidations for it.
    if (layout !== previous) engine.invalidated(null)
    // A primary that failed over would otherwise be reported as lost, and dialled, for ever.
    for (const { node } of engine.tracking.status().nodes) {
      if (!layout.includes(` ${node} `)) engine.tracking.close(node)
    }
  }
}
