import { reading, writing } from '../buckets/collection.ts'
import { CollectionHandle, checkItem, checkItems, type Item, type PageOptions } from '../buckets/handle.ts'
import { total } from '../buckets/sender.ts'

const MEMBER = 'A member'

/** A Redis set, plain or split into buckets. A call on one member is atomic; a call on several is not. */
export class SplitSet extends CollectionHandle<string> {
  /** How many of the members are new. */
  async add(...members: (Item | readonly Item[])[]): Promise<number> {
    return total(await this.collection.send(checkItems(members, MEMBER).map((it) => writing('SADD', [it]))))
  }

  /** How many of the members were there. */
  async delete(...members: (Item | readonly Item[])[]): Promise<number> {
    return total(await this.collection.send(checkItems(members, MEMBER).map((it) => writing('SREM', [it]))))
  }

  async has(member: Item): Promise<boolean> {
    return Number(await this.collection.sendOne(reading('SISMEMBER', checkItem(member, MEMBER)))) === 1
  }

  async hasMany(members: readonly Item[]): Promise<boolean[]> {
    const commands = checkItems([members], MEMBER).map((it) => reading('SISMEMBER', it))
    return (await this.collection.send(commands)).map((reply) => Number(reply) === 1)
  }

  /** As with SSCAN, a member that is there throughout is given at least once, and may be given twice. */
  members(options?: Pick<PageOptions, 'count'>): AsyncGenerator<string> {
    return this.iterate(options)
  }

  protected decode(items: Buffer[]): string[] {
    return items.map(String)
  }
}
