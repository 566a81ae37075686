export const ID_BYTES = 16

/**
 * Counts the nodes of the radix tree that holds some stream IDs, given in order, without building it. The tree
 * has a node for each branch, for each run of bytes between branches, and for each leaf. A new ID can only
 * change the path to the one before it, so that path is all that is kept.
 */
export class RadixCounter {
  ids = 0
  nodes = 1
  readonly #last = new Uint8Array(ID_BYTES)
  /** Bit n is set if the path to the last ID branches at byte n. */
  #branches = 0

  add(bytes: Uint8Array, at: number): void {
    const last = this.#last
    let depth = 0
    while (depth < ID_BYTES - 1 && last[depth] === bytes[at + depth]) depth++
    for (let byte = depth; byte < ID_BYTES; byte++) last[byte] = bytes[at + byte] as number
    this.nodes++
    if (this.ids++ === 0) return

    const here = 1 << depth
    // The root and the leaves bound a run as branches do.
    const bounds = ((this.#branches | (1 << ID_BYTES)) << 1) | 1
    if (!(this.#branches & here)) {
      // A run is cut in three: what is above the new branch, the branch, and what is below.
      if (!(bounds & here)) this.nodes++
      if (!(bounds & (here << 2))) this.nodes++
    }
    if (depth < ID_BYTES - 1) this.nodes++
    this.#branches = (this.#branches & (here - 1)) | here
  }
}
