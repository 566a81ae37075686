import { reading, writing } from '../buckets/collection.ts'
import { CollectionHandle, checkItem, checkItems, type Item, type PageOptions } from '../buckets/handle.ts'
import { total } from '../buckets/sender.ts'
import { checkInteger, invalid } from '../shared/checks.ts'

export type HashEntries = Record<string, Item> | Iterable<readonly [Item, Item]>

const FIELD = 'A field'
const text = (reply: unknown): string | null => (reply === null ? null : String(reply))
const setting = (field: unknown, value: unknown, name = 'HSET') =>
  writing(name, [checkItem(field, FIELD), checkItem(value, 'A value')])

/** A Redis hash, plain or split into buckets. A call on one field is atomic; a call on several is not. */
export class SplitHash extends CollectionHandle<[field: string, value: string]> {
  async get(field: Item): Promise<string | null> {
    return text(await this.collection.sendOne(reading('HGET', checkItem(field, FIELD))))
  }

  async getBuffer(field: Item): Promise<Buffer | null> {
    const reply = await this.collection.sendOne(reading('HGET', checkItem(field, FIELD)))
    // A reply is a slice of the socket's chunk, which it would keep alive.
    return reply === null ? null : Buffer.from(reply as Buffer)
  }

  async getMany(fields: readonly Item[]): Promise<(string | null)[]> {
    const replies = await this.collection.send(checkItems([fields], FIELD).map((it) => reading('HGET', it)))
    return replies.map(text)
  }

  async has(field: Item): Promise<boolean> {
    return Number(await this.collection.sendOne(reading('HEXISTS', checkItem(field, FIELD)))) === 1
  }

  /** True if the field is new. */
  async set(field: Item, value: Item): Promise<boolean> {
    return Number(await this.collection.sendOne(setting(field, value))) === 1
  }

  /** True if it was set. */
  async setIfAbsent(field: Item, value: Item): Promise<boolean> {
    return Number(await this.collection.sendOne(setting(field, value, 'HSETNX'))) === 1
  }

  /** Takes an object, a Map or pairs, and gives how many fields are new. */
  async setMany(entries: HashEntries): Promise<number> {
    const usage = 'setMany() takes an object, a Map or a list of [field, value] pairs'
    if (typeof entries !== 'object' || entries === null) throw invalid(usage)
    const pairs: unknown[] = Symbol.iterator in entries ? [...entries] : Object.entries(entries)
    const commands = pairs.map((pair) => {
      if (!Array.isArray(pair) || pair.length !== 2) throw invalid(usage)
      return setting(pair[0], pair[1])
    })
    return total(await this.collection.send(commands))
  }

  /** How many of the fields were there. */
  async delete(...fields: (Item | readonly Item[])[]): Promise<number> {
    return total(await this.collection.send(checkItems(fields, FIELD).map((it) => writing('HDEL', [it]))))
  }

  /** The new value. One that a number cannot hold exactly is refused, and the field stays as it was. */
  async increment(field: Item, by = 1): Promise<number> {
    const args = [checkItem(field, FIELD), String(checkInteger(by, 'The increment'))]
    return Number(String(await this.collection.sendOne(writing('HINCRBY', args))))
  }

  /** As with HSCAN, a field that is there throughout is given at least once, and may be given twice. */
  entries(options?: Pick<PageOptions, 'count'>): AsyncGenerator<[field: string, value: string]> {
    return this.iterate(options)
  }

  protected decode(items: Buffer[]): [string, string][] {
    return Array.from({ length: items.length / 2 }, (_, at) => [
      String(items[2 * at]),
      String(items[2 * at + 1]),
    ])
  }
}
