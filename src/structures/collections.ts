import type { Engine } from '../engine/engine.ts'

export class Collections {
  readonly engine: Engine

  constructor(engine: Engine) {
    this.engine = engine
  }

  hash(): never {
    throw new Error('not built yet')
  }

  set(): never {
    throw new Error('not built yet')
  }

  close(): void {}
}
