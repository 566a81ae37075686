import { HeatsinkError } from '../base/errors.ts'
import type { Engine } from '../engine/engine.ts'
import { type Argument, type Key, toArgument } from '../redis/key.ts'
import { assertLoader, inChunks, invalid, isList, keyList, nameArgument, storedKey } from './arguments.ts'
import { BloomFilter } from './bloom.ts'
import { readCold } from './cold-reads.ts'
import { emptyGroup, enrol } from './groups.ts'
import { valueArguments } from './lease.ts'
import { assertAtHome, Lookup, type Memo } from './lookup.ts'
import { type Plan, Plans } from './plan.ts'
import { Revoker } from './revoker.ts'
import { assertFits, readBack } from './rules.ts'
import { INVALIDATE, PUT } from './scripts.ts'
import { keysFor, sideKey } from './side-keys.ts'
import { READ_TEXT, Stored } from './stored.ts'
import { isMigrating, isScriptDenied } from './troubles.ts'
import type {
  BatchLoader,
  BloomOptions,
  Fetched,
  FetchOptions,
  Loader,
  PreloadOptions,
  PreloadResult,
  PutOptions,
} from './types.ts'
import { unlessAborted } from './waiting.ts'

const MAX_KEYS = 10_000
const PRELOAD_BATCH = 100

/** The sink's read-through methods. Keys are named as they are given to the client, without its `keyPrefix`. */
export class ReadThrough {
  private readonly engine: Engine
  private readonly revoker: Revoker
  private readonly plans = new Plans()
  private lookup: Lookup | undefined

  constructor(engine: Engine) {
    this.engine = engine
    this.revoker = new Revoker(engine)
    engine.onWrite = this.revoker.written
  }

  /** The key's value from memory, from Redis, or else from one call of a loader in the whole fleet. */
  fetch<T, Name extends Argument = string>(
    key: Name,
    loader: Loader<T, Name>,
    options: FetchOptions<NoInfer<T>>,
  ): Promise<Fetched<T>> {
    const { hotKeys, reader, telemetry, clock } = this.engine
    telemetry.fetches++
    // The path of every hit, on which nothing is parsed or built.
    const read = hotKeys.byName.get(key as string)?.reads.get(READ_TEXT.id)
    const cached = read?.promise
    const ready = cached && this.lookup?.memos.get(cached)?.ready
    const usable =
      ready?.plan.matches(options) &&
      typeof loader === 'function' &&
      !telemetry.tracer &&
      !options.signal?.aborted &&
      (!ready.plan.logical || clock.now() < ready.dueAt)
    if (!read || !ready || !usable) return this.fetchSlowly(key, loader, options, undefined)
    const begun = reader.answer(read, true)
    if (begun === cached) return ready.answer as Promise<Fetched<T>>
    return this.confirm(ready, key, loader, options, begun)
  }

  /** The values of `keys` in their order, with one call of the loader for those that Redis lacks. */
  async fetchMany<T, Name extends Argument = string>(
    keys: Iterable<Name>,
    loader: BatchLoader<T, Name>,
    options: FetchOptions<NoInfer<T>>,
  ): Promise<(Fetched<T> | null)[]> {
    const names = keyList(keys, 'fetchMany', MAX_KEYS)
    assertLoader(loader, 'fetchMany')
    const plan = this.plans.of(options, 'fetchMany')
    this.engine.telemetry.fetches += names.length
    const values = this.many(names, loader as BatchLoader<T, Argument>, plan, options.signal, 'fetchMany')
    return values as Promise<(Fetched<T> | null)[]>
  }

  /** Loads into Redis those of `keys` that it lacks, one batch at a time. */
  async preload<T, Name extends Argument = string>(
    keys: Iterable<Name> | AsyncIterable<Name>,
    loader: BatchLoader<T, Name>,
    options: PreloadOptions<NoInfer<T>>,
  ): Promise<PreloadResult> {
    if (!isList(keys)) throw invalid('preload() takes a list of keys first')
    assertLoader(loader, 'preload')
    const { batchSize = PRELOAD_BATCH, ...rest } = options ?? {}
    if (!Number.isInteger(batchSize) || batchSize < 1 || batchSize > MAX_KEYS) {
      throw invalid(`preload(): batchSize must be a whole number from 1 to ${MAX_KEYS}`)
    }
    const plan = this.plans.of(rest, 'preload')
    const result = { keys: 0, loaded: 0, missing: 0 }
    const counting: BatchLoader<T, Argument> = (names, context) => {
      result.loaded += names.length
      return loader(names as Name[], context)
    }
    for await (const names of inChunks(keys, batchSize)) {
      this.engine.telemetry.fetches += names.length
      const values = await this.many(names, counting, plan, options.signal, 'preload')
      result.keys += names.length
      result.missing += values.filter((value) => value === null).length
    }
    return result
  }

  /** Stores a value, ahead of any load that began earlier. False if its `version` is too old. */
  async put<T>(name: Argument, value: T, options: PutOptions<NoInfer<T>>): Promise<boolean> {
    const { engine } = this
    const key = storedKey(engine.link.keyPrefix, name, 'put')
    const { version, ...rest } = options ?? {}
    const plan = this.plans.of(rest, 'put')
    if (value === undefined)
      throw invalid('put() takes a value second; give null for a row that does not exist')
    assertAtHome(engine, key)
    options.signal?.throwIfAborted()
    const stored = Stored.of(value, plan.codec, plan.compressAbove)
    assertFits(engine, key, stored)
    const args = [versionText(version), ...valueArguments(engine, stored, plan), String(plan.longest)]
    // Entered first in case this process dies, and again in case the group was emptied in between.
    const enter = (): unknown => plan.group !== undefined && enrol(engine, plan, [key])
    const [, reply] = await Promise.all([enter(), this.write(key, args)])
    this.lookup?.written(key)
    const written = Number(reply) === 1
    await Promise.all([enter(), written && readBack(engine, key)])
    return written
  }

  /** Removes one key or a list of them, and overtakes their loads. Resolves with how many had a value. */
  async invalidate(keys: Argument | Iterable<Argument>): Promise<number> {
    const names = isList(keys) ? keyList(keys, 'invalidate', MAX_KEYS) : [keys]
    return this.remove(names.map((name) => storedKey(this.engine.link.keyPrefix, name, 'invalidate')))
  }

  /** Invalidates every key that was fetched or put with this `group`. Resolves with how many had a value. */
  async invalidateGroup(group: string): Promise<number> {
    return emptyGroup(this.engine, nameArgument(group, 'invalidateGroup'), (keys) => this.remove(keys))
  }

  /** A Bloom filter in Redis, for the `bloom` option. Every id passes until it has been built. */
  bloom(name: string, options: BloomOptions): BloomFilter {
    return new BloomFilter(this.engine, nameArgument(name, 'bloom'), options)
  }

  close(): void {
    this.revoker.flush()
    this.lookup?.close()
  }

  private started(): Lookup {
    // A DEL of this tick must reach its lease before anything asks who holds that.
    this.revoker.flush()
    this.lookup ??= new Lookup(this.engine)
    return this.lookup
  }

  /** The engine answered after more checks, as it does for the first hit in each turn of the event loop. */
  private confirm<T, Name extends Argument>(
    ready: NonNullable<Memo['ready']>,
    name: Name,
    loader: Loader<T, Name>,
    options: FetchOptions<T>,
    begun: Promise<unknown> | undefined,
  ): Promise<Fetched<T>> {
    const slowly = (): Promise<Fetched<T>> => this.fetchSlowly(name, loader, options, begun)
    if (!begun) return slowly()
    const answer = begun.then((text) => (text === ready.text ? ready.value : slowly()), slowly)
    return unlessAborted(answer as Promise<Fetched<T>>, options.signal)
  }

  private fetchSlowly<T, Name extends Argument>(
    name: Name,
    loader: Loader<T, Name>,
    options: FetchOptions<T>,
    begun: Promise<unknown> | undefined,
  ): Promise<Fetched<T>> {
    try {
      const key = storedKey(this.engine.link.keyPrefix, name, 'fetch')
      assertLoader(loader, 'fetch')
      const plan = this.plans.of(options, 'fetch')
      const { signal } = options
      return this.traced('fetch', 1, signal, () => {
        const lookup = this.started()
        const batch = lookup.batch(plan, async (_, context) => [await loader(name, context)])
        return lookup.get({ name, key, batch, signal }, begun) as Promise<Fetched<T>>
      })
    } catch (error) {
      return Promise.reject(error)
    }
  }

  private many(
    names: Argument[],
    loader: BatchLoader<unknown, Argument>,
    plan: Plan,
    signal: AbortSignal | undefined,
    method: string,
  ): Promise<unknown[]> {
    const { link } = this.engine
    const keys = names.map((name) => storedKey(link.keyPrefix, name, method))
    return this.traced(method, keys.length, signal, () => {
      const lookup = this.started()
      const batch = lookup.batch(plan, loader)
      return this.together(() => {
        const cold = readCold(this.engine, keys)
        return keys.map((key, index) =>
          lookup.get({ name: names[index] as Argument, key, batch, signal }, cold.get(key)),
        )
      })
    })
  }

  private traced<T>(
    name: string,
    keys: number,
    signal: AbortSignal | undefined,
    task: () => Promise<T>,
  ): Promise<T> {
    signal?.throwIfAborted()
    return this.engine.telemetry.within(
      name,
      () => ({ 'heatsink.keys': keys }),
      () => unlessAborted(task(), signal),
    )
  }

  private async write(key: Key, args: Argument[]): Promise<unknown> {
    try {
      return await this.engine.commands.eval(PUT, keysFor(key), args)
    } catch (error) {
      if (!isMigrating(error)) throw error
      // A plain SET could not check the version, and would undo writes made while the client was retrying.
      await this.removeInSteps(key)
      throw new HeatsinkError(
        'BUSY',
        "The key's slot is being migrated, so put() invalidated it and stored nothing; fetch() it, or put() it later",
      )
    }
  }

  /**
   * Commands on one key follow it through a migration. The lease goes first, so that no earlier load can store
   * after the value has gone. The metadata stays for its version; its times apply to no other value.
   */
  private async removeInSteps(key: Key): Promise<unknown> {
    const { commands } = this.engine
    await commands.call('del', sideKey('lease', key))
    return commands.call('del', toArgument(key))
  }

  private async remove(keys: Key[]): Promise<number> {
    const { commands, policy } = this.engine
    const removeOne = (key: Key): Promise<unknown> => {
      const plainly = (): Promise<unknown> => commands.call('del', toArgument(key))
      if (policy.ruleFor(key)?.livesOn !== undefined) return plainly()
      return commands.eval(INVALIDATE, keysFor(key).slice(0, 2), []).catch((error) => {
        if (isMigrating(error)) return this.removeInSteps(key)
        if (isScriptDenied(error)) return plainly()
        throw error
      })
    }
    const counts = await this.together(() => keys.map(removeOne))
    return counts.filter((count) => Number(count) > 0).length
  }

  /** Sends commands with one socket write to each node. */
  private together<T>(start: () => Promise<T>[]): Promise<T[]> {
    let started: Promise<T>[] = []
    this.engine.link.together(() => {
      started = start()
    })
    return Promise.all(started)
  }
}

/** Digits without leading zeros, so that the script can compare versions of any size. */
function versionText(version: unknown): string {
  if (version === undefined) return ''
  const exact = typeof version === 'number' ? Number.isSafeInteger(version) : typeof version !== 'object'
  if (exact && /^\d{1,40}$/.test(String(version))) return BigInt(String(version)).toString()
  throw invalid(
    'put(): version must be a whole number from 0 up; above 2^53, give a bigint or a string of digits',
  )
}
