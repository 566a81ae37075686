import type { Entry } from '../history.ts'

export interface Source {
  /** Entries come in the order of `at`. */
  add(entry: Entry): void
  close(): void
}

/** Puts several processes' entries in one order. Each waits only until every open source has passed its time. */
export class Merge {
  private readonly deliver: (entry: Entry) => void
  private readonly reached = new Set<{ at: number }>()
  private waiting: Entry[] = []

  constructor(deliver: (entry: Entry) => void) {
    this.deliver = deliver
  }

  /** `at` is a time before the source's first entry. */
  open(at: number): Source {
    const mark = { at }
    this.reached.add(mark)
    return {
      add: (entry) => {
        mark.at = entry.at
        this.add(entry)
      },
      close: () => this.reached.delete(mark),
    }
  }

  /** For an entry of this process, made just now. */
  add(entry: Entry): void {
    this.waiting.push(entry)
  }

  flush(): void {
    const until = Math.min(...Array.from(this.reached, ({ at }) => at))
    const ready = this.waiting.filter(({ at }) => at < until).sort((a, b) => a.at - b.at)
    this.waiting = this.waiting.filter(({ at }) => at >= until)
    for (const entry of ready) this.deliver(entry)
  }
}
