import type { Clock } from '../base/clock.ts'
import type { Key } from '../redis/key.ts'

/** Where a call's time goes: waiting in this process, on Redis and the network, or in the application's loader. */
export type Phase = 'queue' | 'redis' | 'loader'

type Attributes = Record<string, string | number | boolean>

export interface Span {
  setAttribute(name: string, value: string | number | boolean): unknown
  setStatus(status: { code: number }): unknown
  end(): void
}

/** An OpenTelemetry `Tracer`. The application's own copy of the API is used, never imported. */
export interface Tracer {
  startSpan(name: string, options?: { attributes?: Attributes }): Span
  startActiveSpan<T>(name: string, options: { attributes?: Attributes }, task: (span: Span) => T): T
}

export interface Timing {
  /** Measurements since `attach`. */
  count: number
  /** Milliseconds over the last 10 to 20 seconds, within 5%. Null when there was no measurement. */
  p50: number | null
  p95: number | null
  p99: number | null
}

const STATUS_ERROR = 2
const WINDOW_MS = 10_000
/** Buckets grow by 9% each, from a microsecond to over an hour. */
const BUCKETS_PER_DOUBLING = 8
export const BUCKETS = 256
const SMALLEST_MS = 0.001

class Histogram {
  private count = 0
  private current = new Uint32Array(BUCKETS)
  private previous = new Uint32Array(BUCKETS)

  add(ms: number): void {
    const bucket = Math.min(
      Math.max(Math.round(Math.log2(ms / SMALLEST_MS) * BUCKETS_PER_DOUBLING), 0),
      BUCKETS - 1,
    )
    this.current[bucket] = (this.current[bucket] as number) + 1
    this.count++
  }

  roll(): void {
    ;[this.current, this.previous] = [this.previous.fill(0), this.current]
  }

  buckets(): Uint32Array {
    return this.current.map((count, bucket) => count + (this.previous[bucket] as number))
  }

  timing(): Timing {
    return { count: this.count, ...quantilesOf([...this.buckets()]) }
  }
}

/** Of one histogram's buckets, or of the sum of many. */
export function quantilesOf(counts: readonly number[]): Omit<Timing, 'count'> {
  const total = counts.reduce((sum, count) => sum + count, 0)
  const quantile = (share: number): number | null => {
    let left = total * share
    const bucket = counts.findIndex((count) => {
      left -= count
      return count > 0 && left <= 0
    })
    return bucket < 0 ? null : Number((SMALLEST_MS * 2 ** (bucket / BUCKETS_PER_DOUBLING)).toPrecision(3))
  }
  return { p50: quantile(0.5), p95: quantile(0.95), p99: quantile(0.99) }
}

/** Timings for each phase, always on, and spans once the application gives a tracer. Spans hold no key names. */
export class Telemetry {
  tracer: Tracer | undefined
  /** Since `attach`: the keys asked of `fetch`, those of them that Redis lacked, and the waits that ran out. */
  fetches = 0
  misses = 0
  timeouts = 0
  /** Told of each key that a loader was asked for. */
  onLoad: ((key: Key, absent: boolean) => void) | undefined
  onMiss: ((key: Key) => void) | undefined
  private readonly clock: Clock
  private readonly histograms = { queue: new Histogram(), redis: new Histogram(), loader: new Histogram() }
  private rolledAt: number

  constructor(clock: Clock) {
    this.clock = clock
    this.rolledAt = clock.now()
  }

  record(phase: Phase, ms: number): void {
    this.histograms[phase].add(ms)
  }

  /** Times a phase, as a span of its own when tracing. Returns the function that ends it. */
  begin(phase: Phase): () => void {
    const startedAt = this.clock.now()
    const end = this.span(phase)
    return () => {
      this.record(phase, this.clock.now() - startedAt)
      end()
    }
  }

  /** Only the span, for a phase whose time is sampled elsewhere. */
  span(phase: Phase): (error?: Error) => void {
    const span = this.tracer?.startSpan(`heatsink.${phase}`)
    return (error) => {
      if (error) span?.setStatus({ code: STATUS_ERROR })
      span?.end()
    }
  }

  /** Runs `task` in a span that is the parent of those made inside it. Without a tracer it only runs it. */
  within<T>(name: string, attributes: () => Attributes, task: (span?: Span) => Promise<T>): Promise<T> {
    if (!this.tracer) return task()
    return this.tracer.startActiveSpan(`heatsink.${name}`, { attributes: attributes() }, async (span) => {
      try {
        return await task(span)
      } catch (error) {
        // Without the message, which may hold a key or a value.
        span.setStatus({ code: STATUS_ERROR })
        throw error
      } finally {
        span.end()
      }
    })
  }

  tick(now: number): void {
    if (now - this.rolledAt < WINDOW_MS) return
    this.rolledAt = now
    for (const histogram of Object.values(this.histograms)) histogram.roll()
  }

  buckets(phase: Phase): Uint32Array {
    return this.histograms[phase].buckets()
  }

  timings(): Record<Phase, Timing> {
    const { queue, redis, loader } = this.histograms
    return { queue: queue.timing(), redis: redis.timing(), loader: loader.timing() }
  }
}
