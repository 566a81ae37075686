import { noop } from '../base/noop.ts'
import type { Engine } from '../engine/engine.ts'
import { OverloadError } from '../engine/overload/errors.ts'
import { type Argument, toArgument } from '../redis/key.ts'
import { type Age, Ages } from './ages.ts'
import { invalid } from './arguments.ts'
import { Batch, type LoadParts } from './batch.ts'
import { Cap } from './cap.ts'
import { Flights, type Request } from './flights.ts'
import type { Plan } from './plan.ts'
import { attempt } from './steps.ts'
import { READ_TEXT, Stored, type Text } from './stored.ts'
import type { BatchLoader } from './types.ts'

const RETRY_REFRESH_MS = 1000

/** What has been worked out from one reply of the engine's. */
export interface Memo {
  stored: Stored
  /** The answer for every call with this plan, until `dueAt` under logical expiry. */
  ready?: { plan: Plan; text: Text; value: unknown; answer: Promise<unknown>; dueAt: number }
}

/** The way of one key through memory, Redis and the loader, for every call that is not a ready hit. */
export class Lookup {
  /** By the engine's promise, so that a memo lasts as long as the cached or shared reply, and no longer. */
  readonly memos = new WeakMap<Promise<unknown>, Memo>()
  private readonly engine: Engine
  private readonly parts: LoadParts
  private readonly flights: Flights
  private readonly ages: Ages

  constructor(engine: Engine) {
    this.engine = engine
    this.parts = { engine, cap: new Cap(engine.telemetry), running: new Set() }
    this.flights = new Flights(this.parts)
    this.ages = new Ages(engine)
  }

  batch(plan: Plan, loader: BatchLoader<unknown, Argument>): Batch {
    return new Batch(this.parts, plan, loader)
  }

  /** `begun` is the engine's answer, if it has been asked already. */
  async get(request: Request, begun?: Promise<unknown>): Promise<unknown> {
    const { reader, hotKeys, telemetry, scopes } = this.engine
    const { key, batch } = request
    const { plan } = batch
    const exact = scopes.current()?.exact === true
    const reply = begun ?? reader.read(READ_TEXT, [toArgument(key)], true)
    const read = hotKeys.get(key)?.reads.get(READ_TEXT.id)
    const [cached, cachedText] = [read?.promise, read?.value?.()]
    const span = cached ? undefined : telemetry.tracer?.startSpan('heatsink.redis')
    let text: Text | null
    try {
      text = (await batch.holdFor(reply)) as Text | null
    } catch (error) {
      if (error instanceof OverloadError && error.degradable) return this.degrade(request, error, exact)
      throw error
    } finally {
      span?.end()
    }
    if (text === null) return this.miss(request)

    const source = cached && text === cachedText ? cached : reply
    const memo = this.memos.get(source) ?? { stored: new Stored(text) }
    // A cold key's reply has one caller, and a weak entry costs the collector.
    if (read) this.memos.set(source, memo)
    const { stored } = memo
    const value = stored.value(plan.codec)
    const age =
      plan.logical && value !== null ? await batch.holdFor(this.ages.of(key, stored, plan)) : undefined
    if (age && this.engine.clock.now() >= age.dueAt) return this.renew(request, age, value, exact)
    if (source === cached && stored.isShared(plan.codec)) {
      memo.ready = {
        plan,
        text,
        value,
        answer: Promise.resolve(value),
        dueAt: age?.dueAt ?? Number.POSITIVE_INFINITY,
      }
    }
    return value
  }

  /** The application has written the key through the sink. */
  written(key: Request['key']): void {
    this.ages.forget(key)
  }

  close(): void {
    this.flights.close()
  }

  private async miss(request: Request): Promise<unknown> {
    const { name, key, batch } = request
    const { plan } = batch
    assertAtHome(this.engine, key)
    if (plan.bloom) {
      const admitted = attempt(this.engine, key, plan, plan.bloom.admits(String(name)))
      if ((await batch.holdFor(admitted)) === false) return null
    }
    this.engine.telemetry.misses++
    this.engine.telemetry.onMiss?.(key)
    return this.load(request)
  }

  private async load(request: Request): Promise<unknown> {
    const stored = await this.flights.join(request)
    this.ages.forget(request.key)
    return stored.value(request.batch.plan.codec)
  }

  /** The value is due for a refresh, and may be old. */
  private async renew(request: Request, age: Age, value: unknown, exact: boolean): Promise<unknown> {
    const { clock, degrader, policy } = this.engine
    const { key, batch } = request
    const { staleWhileRevalidate, staleIfError } = batch.plan
    const isWithin = (grace: number): boolean => clock.now() < age.oldAt + (exact ? 0 : grace)
    const resting = clock.now() < age.retryAt
    const refresh = (signal: AbortSignal | undefined): Promise<unknown> =>
      this.load({ ...request, signal, degraded: degrader.isDegraded(key, policy.ruleFor(key)) }).catch(
        (error) => {
          if (!signal?.aborted) age.retryAt = clock.now() + RETRY_REFRESH_MS
          throw error
        },
      )

    if (isWithin(staleWhileRevalidate)) {
      if (resting || age.refreshing || age.oldAt === Number.POSITIVE_INFINITY) return value
      age.refreshing = true
      refresh(undefined)
        .catch(noop)
        .finally(() => {
          age.refreshing = false
        })
      return value
    }
    if (resting && isWithin(staleIfError)) return value
    return refresh(request.signal).catch((error) => {
      if (isWithin(staleIfError) && !this.engine.closed) return value
      throw error
    })
  }

  /** A rule keeps the read from Redis and no value is known. The loader comes first, and then a fallback. */
  private async degrade(request: Request, cause: OverloadError, exact: boolean): Promise<unknown> {
    const { degrader, detector, policy } = this.engine
    const { key, batch } = request
    detector.count(key, 'degraded')
    try {
      return await this.load({ ...request, degraded: true })
    } catch (error) {
      if (exact || this.engine.closed || request.signal?.aborted) throw error
      const registered = degrader.registeredFor(key, 'fetch', [])
      if (registered) return registered(cause)
      const text = policy.ruleFor(key)?.fallback
      if (text === undefined) throw error
      return text === null ? null : new Stored(text).value(batch.plan.codec)
    }
  }
}

/** Writes to a key on a dedicated server do not pass the hook that makes them beat a load. */
export function assertAtHome({ policy }: Engine, key: Request['key']): void {
  if (policy.ruleFor(key)?.livesOn === undefined) return
  throw invalid(
    'The key has a rule with livesOn; attach() the dedicated client, and load it through that sink',
  )
}
