import { afterIo } from '../base/clock.ts'

export interface Flushable {
  flush(): void
}

/** Gathers socket writes until the event loop has handled all the input that is ready. */
export class Outbox {
  private due: Flushable[] = []

  /** The caller adds itself once until it is flushed. */
  add(writer: Flushable): void {
    if (this.due.push(writer) === 1) afterIo(this.flush)
  }

  private readonly flush = (): void => {
    const { due } = this
    this.due = []
    for (const writer of due) writer.flush()
  }
}
