import { bucketOf } from '../shared/placement.ts'
import { MAX_BYTES, MAX_MEMBERS } from './scripts.ts'

const ARRAY_32 = 0xdd
const STRING_32 = 0xdb
const HEADER = 5

interface Open {
  bytes: Buffer
  length: number
  items: number
  members: number
}

/** One command's arguments for one bucket, as a MessagePack array of strings. */
export interface Parcel {
  bucket: number
  packed: Buffer
}

/** Sorts members by the bucket that they belong in. Copying them at once frees the replies that they came in. */
export class Parcels {
  bytes = 0
  members = 0
  private readonly buckets: number
  private readonly open: (Open | undefined)[]
  private readonly full: Parcel[] = []

  constructor(buckets: number) {
    this.buckets = buckets
    this.open = new Array(buckets).fill(undefined)
  }

  /** `first` and `second` are the command's arguments for `member`. */
  add(member: Buffer, first: Buffer, second?: Buffer): void {
    const bucket = bucketOf(member, this.buckets)
    const parcel = this.open[bucket] ?? {
      bytes: Buffer.allocUnsafe(2048),
      length: HEADER,
      items: 0,
      members: 0,
    }
    this.open[bucket] = parcel
    this.append(parcel, first)
    if (second) this.append(parcel, second)
    this.members++
    if (++parcel.members >= MAX_MEMBERS || parcel.length >= MAX_BYTES) this.close(bucket)
  }

  finish(): Parcel[] {
    for (let bucket = 0; bucket < this.buckets; bucket++) this.close(bucket)
    return this.full
  }

  private append(parcel: Open, item: Buffer): void {
    const end = parcel.length + HEADER + item.length
    if (end > parcel.bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(end, 2 * parcel.bytes.length))
      parcel.bytes.copy(larger, 0, 0, parcel.length)
      parcel.bytes = larger
    }
    parcel.bytes[parcel.length] = STRING_32
    parcel.bytes.writeUInt32BE(item.length, parcel.length + 1)
    parcel.bytes.set(item, parcel.length + HEADER)
    parcel.length = end
    parcel.items++
    this.bytes += HEADER + item.length
  }

  private close(bucket: number): void {
    const parcel = this.open[bucket]
    if (!parcel) return
    parcel.bytes[0] = ARRAY_32
    parcel.bytes.writeUInt32BE(parcel.items, 1)
    this.full.push({ bucket, packed: parcel.bytes.subarray(0, parcel.length) })
    this.open[bucket] = undefined
  }
}
