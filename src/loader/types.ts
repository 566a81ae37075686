import type { Duration, Size } from '../policy/units.ts'
import type { BloomFilter } from './bloom.ts'

/** Turns values into what Redis stores, and back. It is never given `null`. */
export interface Codec<T = unknown> {
  encode(value: T): string | Uint8Array
  decode(bytes: Buffer): T
}

export interface LoadContext {
  /** Aborted at `loadTimeout`, and when the sink closes. */
  signal: AbortSignal
}

/** `null` or `undefined` says that there is no such row. */
export type Loader<T, Name = string> = (key: Name, context: LoadContext) => T | PromiseLike<T>

/** Values in the order of the keys, or by key. A key that is left out has no row. */
export type BatchResult<T, Name = string> =
  | readonly (T | null | undefined)[]
  | ReadonlyMap<Name, T | null | undefined>
  | Readonly<Record<string, T | null | undefined>>

export type BatchLoader<T, Name = string> = (
  keys: Name[],
  context: LoadContext,
) => BatchResult<T, Name> | PromiseLike<BatchResult<T, Name>>

export type Frozen<T> = T extends Uint8Array | Date | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
  ? T
  : { readonly [Field in keyof T]: Frozen<T[Field]> }

export type Fetched<T> = T extends undefined ? null : Frozen<T>

export interface FetchOptions<T = unknown> {
  /** The longest that a value counts as fresh. */
  ttl: Duration
  /** Each TTL is shortened by a random part of this. Default `10%`. */
  jitter?: string
  /** How long a missing row is remembered. Default `30s`, or `ttl` if that is shorter. `0s` turns it off. */
  missingTtl?: Duration
  /** For this long after `ttl`, the old value is served while one caller refreshes it. */
  staleWhileRevalidate?: Duration
  /** For this long after `ttl`, the old value is served if the loader fails. */
  staleIfError?: Duration
  /** A read in this last part of `ttl` starts a refresh. Default `10%` with `staleWhileRevalidate`. */
  refreshAhead?: string
  /** `invalidateGroup` with this name invalidates the key. */
  group?: string
  /** Keys that this filter has never seen give `null` without a load. */
  bloom?: BloomFilter
  /** Default JSON. */
  codec?: Codec<NonNullable<T>>
  /** Larger values are stored with gzip. */
  compressAbove?: Size
  /** How long a dead holder keeps others from loading. Default `4s`. */
  lease?: Duration
  /** Default `10s`. */
  loadTimeout?: Duration
  /** How long to wait for another's load, or for a turn. By default it outlasts a takeover. */
  waitTimeout?: Duration
  /** The loader starts only while fewer than this many are running on the sink. Default 32. */
  maxLoads?: number
  /** Ends this caller's wait. A load that has begun goes on. */
  signal?: AbortSignal
}

/** One object can serve `fetch` and `put`, which ignores what concerns loading. */
export interface PutOptions<T = unknown> extends FetchOptions<T> {
  /** A whole number that grows with each change of the row. A lower one than the key has had is refused. */
  version?: number | bigint | string
}

export interface PreloadOptions<T = unknown> extends FetchOptions<T> {
  /** Keys for each call of the loader. Default 100. */
  batchSize?: number
}

export interface PreloadResult {
  keys: number
  /** The keys that the loader was asked for. */
  loaded: number
  /** The keys that have no row. */
  missing: number
}

export interface BloomOptions {
  /** How many ids a rebuild makes room for. */
  capacity: number
  /** The share of unknown ids that pass at `capacity`. Default `1%`. */
  errorRate?: string
  /** The id in a key that `fetch` is given. By default the whole key. */
  idOf?: (key: string) => BloomId
}

export type BloomId = string | number | bigint
