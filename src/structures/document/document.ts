import { isDate } from 'node:util/types'
import { HeatsinkError } from '../../base/errors.ts'
import type { Form } from '../../engine/link.ts'
import { shown } from '../../policy/fields.ts'
import type { Duration } from '../../policy/units.ts'
import { defineScript } from '../../redis/script.ts'
import type { Backend } from '../shared/backend.ts'
import { checkDuration, checkOptions, invalid } from '../shared/checks.ts'

const MAX_PARTS = 64
const MAX_PART_BYTES = 4 * 1024 * 1024
const PART_NAME = /^[A-Za-z][\w-]{0,63}$/

type PartOf<T> = keyof T & string

export interface DocumentOptions<T> {
  /** Each top-level property of the document, with how long it lives after it is written. */
  parts: { [Part in keyof T]-?: { ttl?: Duration } }
}

/** ARGV: for each key, its JSON or '' to delete it, and its TTL or ''. */
const WRITE = defineScript(`
for at, key in ipairs(KEYS) do
  local json, ttl = ARGV[2 * at - 1], ARGV[2 * at]
  if json == '' then redis.call('DEL', key)
  elseif ttl == '' then redis.call('SET', key, json)
  else redis.call('SET', key, json, 'PX', ttl) end
end`)

/** Each part's TTL in milliseconds, or '' for none. */
function checkParts<T>(options: DocumentOptions<T>): Map<string, string> {
  const { parts } = checkOptions(options, ['parts'], 'document()')
  const entries = typeof parts === 'object' && !Array.isArray(parts) ? Object.entries(parts ?? {}) : []
  if (entries.length === 0 || entries.length > MAX_PARTS)
    throw invalid(
      `document() takes 1 to ${MAX_PARTS} parts, as in { parts: { info: {}, price: { ttl: '1m' } } }`,
    )
  return new Map(
    entries.map(([part, settings]) => {
      if (!PART_NAME.test(part))
        throw invalid(`The part ${shown(part)} must be a letter and up to 63 more letters, digits, _ or -`)
      const { ttl } = checkOptions(settings as { ttl?: Duration }, ['ttl'], `the part "${part}"`)
      return [part, ttl === undefined ? '' : String(checkDuration(ttl, `The ttl of the part "${part}"`))]
    }),
  )
}

/** Unlike a Map, Set, Promise, RegExp or Error, whose contents JSON does not see. */
const isRecord = (value: unknown): boolean => Object.prototype.toString.call(value) === '[object Object]'

/** JSON would turn these into null or {} without a word. `value` has been through its `toJSON`. */
function refuseLossy(this: Record<string, unknown>, name: string, value: unknown): unknown {
  let lossy: boolean
  if (typeof value === 'number') lossy = !Number.isFinite(value)
  else if (value === null) lossy = isDate(this[name])
  else if (typeof value === 'object') lossy = !Array.isArray(value) && !isRecord(value)
  else lossy = Array.isArray(this) && typeof value !== 'string' && typeof value !== 'boolean'
  if (lossy) throw new TypeError('lossy')
  return value
}

/** A JSON object whose top-level properties are keys of their own, in one slot so that a write is atomic. */
export class PartedDocument<T extends object> {
  readonly #backend: Backend
  readonly #name: string
  readonly #ttls: Map<string, string>

  /** @internal Use `sink.document`. */
  constructor(backend: Backend, name: string, options: DocumentOptions<T>) {
    this.#backend = backend
    this.#name = name
    this.#ttls = checkParts(options)
  }

  /** The key that holds a part, as rules see it. */
  keyOf(part: PartOf<T>): string {
    if (!this.#ttls.has(part)) {
      const parts = [...this.#ttls.keys()].join(', ')
      throw invalid(`${this.#label} has no part ${shown(part)}; its parts are ${parts}`)
    }
    return `${this.#backend.link.keyPrefix}heatsink:{doc:${this.#name}}:v1:${part}`
  }

  /** One part, or `undefined` if it is not stored. */
  async get<Part extends PartOf<T>>(part: Part): Promise<T[Part] | undefined> {
    const json = (await this.#read('get', [part])) as string | null
    return json === null ? undefined : (this.#parse(part, json) as T[Part])
  }

  /**
   * The named parts, or all, or `null` if none is stored. An expired part is left out. A missing part that has
   * no TTL is an error, so that half a document never passes for a whole one.
   */
  async read(): Promise<Partial<T> | null>
  async read<Part extends PartOf<T>>(...parts: Part[]): Promise<Partial<Pick<T, Part>> | null>
  async read(...named: string[]): Promise<object | null> {
    const parts = named.length > 0 ? named : [...this.#ttls.keys()]
    const lostIn = (values: (string | null)[]) =>
      values.some((json) => json !== null) &&
      parts.find((part, at) => values[at] === null && !this.#ttls.get(part))
    const read = () => this.#read('mget', parts) as Promise<(string | null)[]>
    let values = await read()
    // Parts from memory may be older than the rest, so only Redis can say that one is lost.
    if (lostIn(values)) values = await this.#backend.engine.scopes.run({ exact: true }, read)
    const lost = lostIn(values)
    if (lost) {
      const message = `${this.#label} lacks its part "${lost}", which was evicted, deleted or never set; set it again`
      throw new HeatsinkError('BUCKET_LOST', message)
    }
    const found = parts.flatMap((part, at) => (values[at] ? [[part, this.#parse(part, values[at])]] : []))
    return found.length > 0 ? Object.fromEntries(found) : null
  }

  /** Replaces the given parts, all at once, and starts their TTLs again. The other parts stay as they are. */
  async set(parts: Partial<T>): Promise<void> {
    if (!isRecord(parts)) throw invalid('set() takes an object of parts, as in set({ price: 42 })')
    await this.#write(Object.entries(parts).map(([part, value]) => [part, this.#stringify(part, value)]))
  }

  /** Deletes the named parts, or all. */
  async delete(...named: PartOf<T>[]): Promise<void> {
    await this.#write((named.length > 0 ? named : [...this.#ttls.keys()]).map((part) => [part, '']))
  }

  get #label(): string {
    return `The document ${JSON.stringify(this.#name)}`
  }

  #read(command: 'get' | 'mget', parts: string[]): Promise<unknown> {
    const { engine, link } = this.#backend
    this.#backend.assertOpen()
    const keys = parts.map((part) => this.keyOf(part as PartOf<T>))
    return engine.reader.read(link.formOf(command) as Form, keys)
  }

  async #write(parts: [part: string, json: string][]): Promise<void> {
    const keys = parts.map(([part]) => this.keyOf(part as PartOf<T>))
    const args = parts.flatMap(([part, json]) => [json, this.#ttls.get(part) as string])
    if (keys.length > 0) await this.#backend.accept(() => this.#backend.eval(WRITE, keys, args))
  }

  #stringify(part: string, value: unknown): string {
    let json: string | undefined
    try {
      json = JSON.stringify(value, refuseLossy)
    } catch {
      // The error may quote the value.
    }
    if (json === undefined) {
      const kinds = 'undefined, or holds what JSON cannot, such as a BigInt, NaN, Map, Promise or cycle'
      throw new HeatsinkError('BAD_VALUE', `The part ${shown(part)} is ${kinds}; pass plain JSON data`)
    }
    if (Buffer.byteLength(json) > MAX_PART_BYTES)
      throw invalid(
        `The part ${shown(part)} is over ${MAX_PART_BYTES} bytes as JSON; divide it into more parts`,
      )
    return json
  }

  #parse(part: string, json: string): unknown {
    try {
      return JSON.parse(json)
    } catch {
      throw new HeatsinkError(
        'BAD_VALUE',
        `${this.#label} has a part "${part}" that is not JSON; set it again`,
      )
    }
  }
}
