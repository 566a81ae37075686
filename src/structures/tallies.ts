import type { Engine } from '../engine/engine.ts'

export class Tallies {
  readonly engine: Engine

  constructor(engine: Engine) {
    this.engine = engine
  }

  counter(): never {
    throw new Error('not built yet')
  }

  stock(): never {
    throw new Error('not built yet')
  }

  leaderboard(): never {
    throw new Error('not built yet')
  }

  close(): void {}
}
