import type { Input, Steps } from './input.ts'
import { Memory } from './memory.ts'
import type { RdbInfo, RdbKey, Vendor } from './types.ts'

/** Reads one value, and fills in what it learns about the key. It returns steps if it cannot finish at once. */
export type ValueReader = (dump: Dump, key: RdbKey) => Steps | undefined

/** Reads a record that is not a key. */
export type RecordReader = (dump: Dump) => Steps | undefined

/** What the records of one file share. */
export class Dump {
  readonly input: Input
  /** From the header, which decides what the type bytes mean. */
  readonly magic: Vendor
  readonly version: number
  readonly aux = new Map<string, string>()
  /** How many fields each hash template has, by its id. */
  readonly templates = new Map<number, number>()
  memory: Memory
  db = 0
  /** In bytes, for the key being read. */
  nameLength = 0
  /** These come before the key that they belong to. */
  expiresAt: number | undefined
  idleSeconds: number | undefined
  frequency: number | undefined

  constructor(input: Input, magic: Vendor, version: number) {
    this.input = input
    this.magic = magic
    this.version = version
    this.memory = new Memory(this.info())
  }

  info(): RdbInfo {
    // Valkey 7 and 8 write Redis's header, and name themselves here.
    const valkey = this.aux.get('valkey-ver')
    const seconds = Number(this.aux.get('ctime'))
    return {
      vendor: valkey === undefined ? this.magic : 'valkey',
      version: this.version,
      serverVersion: /^\d+\.\d+\.\d+/.exec(valkey ?? this.aux.get('redis-ver') ?? '')?.[0],
      createdAt: seconds > 0 && seconds < 2 ** 40 ? seconds * 1000 : undefined,
      aux: Object.fromEntries(this.aux),
    }
  }
}
