import type { Engine } from '../engine/engine.ts'

export class ReadThrough {
  readonly engine: Engine

  constructor(engine: Engine) {
    this.engine = engine
  }

  fetch(): never {
    throw new Error('not built yet')
  }

  fetchMany(): never {
    throw new Error('not built yet')
  }

  put(): never {
    throw new Error('not built yet')
  }

  invalidate(): never {
    throw new Error('not built yet')
  }

  invalidateGroup(): never {
    throw new Error('not built yet')
  }

  preload(): never {
    throw new Error('not built yet')
  }

  bloom(): never {
    throw new Error('not built yet')
  }

  close(): void {}
}
