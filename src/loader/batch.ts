import { afterIo } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import type { Engine } from '../engine/engine.ts'
import type { Argument, Key } from '../redis/key.ts'
import type { Applicant, Cap } from './cap.ts'
import { enrol } from './groups.ts'
import type { Plan } from './plan.ts'
import { attempt } from './steps.ts'
import { Stored } from './stored.ts'
import { closedError } from './troubles.ts'
import type { BatchLoader } from './types.ts'
import { after } from './waiting.ts'

export interface LoadParts {
  engine: Engine
  cap: Cap
  /** One for each loader that is running. */
  running: Set<(reason: Error) => void>
}

/** A value that is not `storable` could not be entered in its group, so nothing would invalidate it. */
export type Outcome = { stored: Stored; storable: boolean } | { error: unknown }

export interface Item {
  /** As the application gave it. */
  name: Argument
  key: Key
  leased: boolean
  isWanted(): boolean
  /** The loader is about to be called. */
  starting(): void
  /** Without an outcome if it was no longer wanted. */
  done(outcome?: Outcome): void
}

/** One call's loader. It gathers the keys that the call turns out to need, and asks for them together. */
export class Batch implements Applicant {
  readonly plan: Plan
  readonly maxLoads: number
  urgent: boolean
  private readonly parts: LoadParts
  private readonly loader: BatchLoader<unknown, Argument>
  private gathered: Item[] = []
  private holds = 0
  private scheduled = false

  constructor(parts: LoadParts, plan: Plan, loader: BatchLoader<unknown, Argument>) {
    this.parts = parts
    this.plan = plan
    this.loader = loader
    this.maxLoads = plan.maxLoads
    this.urgent = parts.cap.isInsideLoad
  }

  /** Keeps the loader from starting until `work` has settled, and what that leads to has been added. */
  holdFor<T>(work: Promise<T>): Promise<T> {
    this.holds++
    work.then(this.release, this.release)
    return work
  }

  add(item: Item): void {
    this.gathered.push(item)
    this.schedule()
  }

  private readonly release = (): void => {
    this.holds--
    this.schedule()
  }

  private schedule(): void {
    if (this.holds > 0 || this.gathered.length === 0 || this.scheduled) return
    this.scheduled = true
    afterIo(this.start)
  }

  private readonly start = (): void => {
    const items = this.gathered
    this.scheduled = false
    if (this.holds > 0 || items.length === 0) return
    this.gathered = []
    this.parts.cap
      .run(this, () => this.load(items))
      .catch((error) => {
        for (const item of items) item.done({ error })
      })
  }

  private async load(all: Item[]): Promise<void> {
    const { plan } = this
    const enrolled = await this.enrol(all.filter((item) => item.leased && item.isWanted()))
    const items: Item[] = []
    for (const item of all) {
      if (item.isWanted()) items.push(item)
      else item.done()
    }
    if (items.length === 0) return
    for (const item of items) item.starting()
    const names = items.map(({ name }) => name)
    let values: readonly unknown[] = []
    try {
      values = inOrder(await this.call([...names]), names)
    } finally {
      for (const [index, { key }] of items.entries())
        this.parts.engine.telemetry.onLoad?.(key, index < values.length && (values[index] ?? null) === null)
    }
    for (const [index, item] of items.entries()) {
      try {
        const stored = Stored.of(values[index], plan.codec, plan.compressAbove)
        // What cannot be read back must not reach Redis, where it would fail every call until it expired.
        stored.value(plan.codec)
        item.done({ stored, storable: enrolled })
      } catch (error) {
        item.done({ error })
      }
    }
  }

  private async enrol(items: Item[]): Promise<boolean> {
    const { engine } = this.parts
    const keys = items.map(({ key }) => key)
    if (this.plan.group === undefined || keys[0] === undefined) return true
    return (await attempt(engine, keys[0], this.plan, enrol(engine, this.plan, keys))) !== undefined
  }

  private call(names: Argument[]): Promise<unknown> {
    const { engine, running } = this.parts
    const { telemetry, clock } = engine
    const { loadTimeout } = this.plan
    if (engine.closed) throw closedError()
    const controller = new AbortController()
    const startedAt = clock.now()
    return telemetry.within(
      'loader',
      () => ({ 'heatsink.keys': names.length }),
      async () => {
        let abort!: (reason: Error) => void
        const aborted = new Promise<never>((_, reject) => {
          abort = (reason) => {
            reject(reason)
            controller.abort(reason)
          }
        })
        const cancel = after(clock, loadTimeout, () => {
          const message = `The loader took over ${loadTimeout} ms; make it quicker, or raise loadTimeout`
          telemetry.timeouts++
          abort(new HeatsinkError('LOAD_TIMEOUT', message))
        })
        running.add(abort)
        try {
          return await Promise.race([
            aborted,
            (async () => this.loader(names, { signal: controller.signal }))(),
          ])
        } finally {
          cancel()
          running.delete(abort)
          telemetry.record('loader', clock.now() - startedAt)
        }
      },
    )
  }
}

function inOrder(result: unknown, names: Argument[]): readonly unknown[] {
  if (Array.isArray(result) && result.length === names.length) return result
  const isRecord = result && [Object.prototype, null].includes(Object.getPrototypeOf(result))
  const byName = result instanceof Map ? result : isRecord ? new Map(Object.entries(result)) : undefined
  const asked = (name: Argument): Argument => (result instanceof Map ? name : String(name))
  // Rows by id in place of by key would otherwise all be remembered as missing.
  if (byName && (byName.size === 0 || names.some((name) => byName.has(asked(name))))) {
    return names.map((name) => byName.get(asked(name)))
  }
  throw new HeatsinkError(
    'BAD_VALUE',
    `The loader was given ${names.length} keys, and must return that many values in their order, or a Map by those keys`,
  )
}
