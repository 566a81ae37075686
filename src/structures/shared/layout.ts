import { HeatsinkError } from '../../base/errors.ts'
import { isWrongType } from '../../redis/errors.ts'
import { defineScript } from '../../redis/script.ts'
import type { Backend } from './backend.ts'
import { MAX_BUCKETS } from './checks.ts'
import { uniqueId } from './once.ts'
import { chooseTags, taggedKey } from './placement.ts'
import { hasCode, LUA_REFUSE } from './script-errors.ts'

const VERSION = 1
/** Each further attempt means that another process deleted the structure meanwhile. */
const MAX_ATTEMPTS = 8

export interface LayoutSpec {
  /** Part of the key names, such as `counter`. */
  type: string
  name: string
  /** In place of `heatsink:layout:<type>:<name>`, with the `keyPrefix`. */
  recordKey?: string
  /** If not given, a stored layout is taken as it is, and a new one gets `defaultBuckets`. */
  buckets: number | undefined
  defaultBuckets(primaries: number): number
  /** Stored in the record. One that is not `undefined` must equal what is stored; `null` is none. */
  settings?: Record<string, unknown>
  /** The further keys of each bucket, as what they add to its name. */
  suffixes?: readonly string[]
  /** When every key expires, in Unix milliseconds. */
  expiresAt?: number | undefined
}

export interface Layout {
  /** Differs each time the structure is created. Each bucket is a hash that holds it in its field `id`. */
  id: string
  keys: string[]
  settings: Record<string, unknown>
}

interface LayoutRecord {
  version: number
  id: string
  state: 'creating' | 'ready' | 'deleting'
  tags: string[]
  settings: Record<string, unknown>
}

/** How the JSON of a record begins. */
export const RECORD_START = /^\{"version":1,"id":"[\w-]{16}","state":"\w+","tags":\["/

/** Starts a script whose KEYS[1] is a bucket and whose ARGV[1] is the layout's id. */
export const LUA_BUCKET = `${LUA_REFUSE}
if redis.call('HGET', KEYS[1], 'id') ~= ARGV[1] then return refuse('BUCKET_LOST', 'A bucket is missing') end
`

const SWAP_RECORD = defineScript(`
if (redis.call('GET', KEYS[1]) or '') == ARGV[1] then
  if ARGV[2] == '' then
    redis.call('DEL', KEYS[1])
    return false
  end
  redis.call('SET', KEYS[1], ARGV[2])
  if ARGV[3] ~= '' then redis.call('PEXPIREAT', KEYS[1], ARGV[3]) end
end
return redis.call('GET', KEYS[1])`)

const CREATE_BUCKET = defineScript(`
if redis.call('HSETNX', KEYS[1], 'id', ARGV[1]) == 1 and ARGV[2] ~= '' then
  redis.call('PEXPIREAT', KEYS[1], ARGV[2])
  return 1
end
return redis.call('HGET', KEYS[1], 'id') == ARGV[1] and 1 or 0`)

const DROP_BUCKET = defineScript(`
if ARGV[1] ~= '' and (redis.call('HGET', KEYS[1], 'id') or ARGV[1]) ~= ARGV[1] then return end
if type(redis.pcall('UNLINK', unpack(KEYS))) == 'table' then redis.call('DEL', unpack(KEYS)) end`)

/**
 * The record of where a structure's buckets are. Every bucket exists before the record says `ready`, so a
 * missing one has been lost, and is never read as empty. Whoever finds a step half done finishes it.
 */
export class StoredLayout {
  private readonly backend: Backend
  private readonly spec: LayoutSpec
  private readonly key: string
  private readonly label: string
  private known: Layout | undefined
  private creating: Promise<Layout | undefined> | undefined

  constructor(backend: Backend, spec: LayoutSpec) {
    this.backend = backend
    this.spec = spec
    this.key = spec.recordKey ?? `${backend.link.keyPrefix}heatsink:layout:${spec.type}:${spec.name}`
    this.label = `${spec.type} ${JSON.stringify(spec.name)}`
  }

  /** Runs `task`, creating the structure if need be. It runs again if the structure was deleted meanwhile. */
  write<T>(task: (layout: Layout) => Promise<T>): Promise<T> {
    return this.use(true, task) as Promise<T>
  }

  /** The same, but creates nothing, and gives `undefined` if there is no structure. */
  read<T>(task: (layout: Layout) => Promise<T>): Promise<T | undefined> {
    return this.use(false, task)
  }

  /** Also clears a structure that has lost keys or has other settings. */
  async delete(): Promise<void> {
    await this.creating?.catch(() => undefined)
    this.known = undefined
    let text = await this.fetch()
    const record = text ? this.parse(text) : this.propose()
    while (text && this.parse(text).id === record.id && this.parse(text).state !== 'deleting')
      text = await this.swap(text, { ...record, state: 'deleting' })
    if (text && this.parse(text).id !== record.id) return
    await this.dropBuckets(record, '')
    if (text) await this.swap(text, undefined)
  }

  private async use<T>(create: boolean, task: (layout: Layout) => Promise<T>): Promise<T | undefined> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const layout = this.known ?? (await (create ? this.create() : (this.creating ?? this.load(false))))
      if (!layout) return undefined
      try {
        return await task(layout)
      } catch (error) {
        if (!hasCode(error, 'BUCKET_LOST')) throw error
        if (this.known === layout) this.known = undefined
        if ((await this.load(false))?.id === layout.id) throw this.lost('one of its buckets')
      }
    }
    throw this.busy()
  }

  private create(): Promise<Layout | undefined> {
    this.creating ??= this.load(true).finally(() => {
      this.creating = undefined
    })
    return this.creating
  }

  private async load(create: boolean): Promise<Layout | undefined> {
    let text = await this.fetch()
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      if (!text) {
        if (await this.hasFirstBucket()) {
          // Another process may have created both since the record was read.
          text = await this.fetch()
          if (!text && (await this.hasFirstBucket())) throw this.lost('its layout record')
        } else if (create) text = await this.swap('', this.propose())
        else return undefined
        continue
      }
      const record = this.parse(text)
      if (record.state === 'deleting') {
        await this.dropBuckets(record, record.id)
        text = await this.swap(text, undefined)
        continue
      }
      this.assertMatches(record)
      if (record.state === 'creating') {
        text = await this.createBuckets(record, text)
        continue
      }
      if (this.known?.id !== record.id)
        this.known = { id: record.id, keys: this.keysOf(record), settings: record.settings }
      return this.known
    }
    throw this.busy()
  }

  private async createBuckets(record: LayoutRecord, text: string): Promise<string> {
    const args = [record.id, String(this.spec.expiresAt ?? '')]
    const made = await Promise.all(
      this.keysOf(record).map((key) => this.backend.eval(CREATE_BUCKET, [key], args)),
    )
    const clean = made.every((reply) => Number(reply) === 1)
    const now = clean ? await this.swap(text, { ...record, state: 'ready' }) : await this.fetch()
    if (!clean && now === text) throw this.lost('its layout record')
    // Deleted meanwhile, so the buckets that were just made would be left behind.
    if (!now || this.parse(now).id !== record.id) await this.dropBuckets(record, record.id)
    return now
  }

  /** With an `id`, a bucket that belongs to another layout stays. */
  private async dropBuckets(record: LayoutRecord, id: string): Promise<void> {
    const suffixes = ['', ...(this.spec.suffixes ?? [])]
    const keysOfBucket = (key: string) => suffixes.map((suffix) => key + suffix)
    await Promise.all(
      this.keysOf(record).map((key) => this.backend.eval(DROP_BUCKET, keysOfBucket(key), [id])),
    )
  }

  /** Its name depends on no record, so it shows that one was lost. */
  private async hasFirstBucket(): Promise<boolean> {
    const [key] = this.keysOf({ tags: chooseTags(this.backend.link, this.spec.name, 1) })
    return Number(await this.backend.call('exists', key as string)) === 1
  }

  private propose(): LayoutRecord {
    const { link } = this.backend
    const { name, buckets, settings = {} } = this.spec
    const count = buckets ?? Math.min(MAX_BUCKETS, this.spec.defaultBuckets(link.primaries().length))
    return {
      version: VERSION,
      id: uniqueId(),
      state: 'creating',
      tags: chooseTags(link, name, count),
      settings,
    }
  }

  private keysOf({ tags }: Pick<LayoutRecord, 'tags'>): string[] {
    const { type, name } = this.spec
    return tags.map((tag, index) => taggedKey(this.backend.link, tag, `${type}:${name}:${index}`))
  }

  private async fetch(): Promise<string> {
    const text = await this.backend.call('get', this.key).catch((error: Error) => {
      throw isWrongType(error) ? this.foreign() : error
    })
    return String(text ?? '')
  }

  /** Replaces the record if it is still `expected`, and returns what it is afterwards. */
  private async swap(expected: string, next: LayoutRecord | undefined): Promise<string> {
    const args = [expected, next ? JSON.stringify(next) : '', String(this.spec.expiresAt ?? '')]
    return String((await this.backend.eval(SWAP_RECORD, [this.key], args)) ?? '')
  }

  private parse(text: string): LayoutRecord {
    try {
      const record: LayoutRecord = JSON.parse(text)
      if (record.version === VERSION && record.tags.length > 0 && record.id && record.settings) return record
    } catch {}
    throw this.foreign()
  }

  private foreign(): HeatsinkError {
    return this.conflict('is stored in another form or by a newer Heatsink; open it as it was created')
  }

  private assertMatches({ tags, settings }: LayoutRecord): void {
    const stored: Record<string, unknown> = { ...settings, buckets: tags.length }
    for (const [option, value] of Object.entries({ ...this.spec.settings, buckets: this.spec.buckets })) {
      const [asked, found] = [value, stored[option]].map((it) => (it == null ? 'none' : JSON.stringify(it)))
      if (value !== undefined && asked !== found)
        throw this.conflict(`is stored with ${option}: ${found}, but was opened with ${asked}; pass the same`)
    }
  }

  private conflict(what: string): HeatsinkError {
    return new HeatsinkError('LAYOUT_CONFLICT', `The ${this.label} ${what}, or use another name`)
  }

  private lost(what: string): HeatsinkError {
    const remedy = 'Call delete() and rebuild it, and keep Redis from evicting it (maxmemory-policy)'
    return new HeatsinkError(
      'BUCKET_LOST',
      `The ${this.label} has lost ${what} to eviction or deletion. ${remedy}`,
    )
  }

  private busy(): HeatsinkError {
    return new HeatsinkError(
      'BUSY',
      `The ${this.label} keeps being deleted or expiring while in use; try again`,
    )
  }
}
