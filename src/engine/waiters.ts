import type { Read } from './read.ts'
import { copier } from './replies.ts'

/** A seat says where a read may be answered. Any other seat is the hash of a caller's seed. */
export const ORIGINAL = -1
export const ANY_PLACE = -2

/** One promise that waits for a read. Calls in a row share it when the reply is immutable. */
export class Waiter {
  readonly read: Read
  readonly promise: Promise<unknown>
  seat: number
  calls = 1
  resolve!: (value: unknown) => void
  reject!: (error: unknown) => void

  constructor(read: Read, seat: number) {
    this.read = read
    this.seat = seat
    this.promise = new Promise((resolve, reject) => {
      this.resolve = resolve
      this.reject = reject
    })
  }
}

/** The callers that one reply answers. */
export class Party {
  readonly read: Read
  readonly waiters: Waiter[]
  calls: number

  constructor(first: Waiter) {
    this.read = first.read
    this.waiters = [first]
    this.calls = first.calls
  }

  add(waiter: Waiter): void {
    this.waiters.push(waiter)
    this.calls += waiter.calls
  }

  resolve(raw: unknown): void {
    const { read, waiters } = this
    try {
      if (read.immutable || waiters.length === 1) {
        const value = read.form.decode(raw, read.owner.key)
        for (const waiter of waiters) waiter.resolve(value)
      } else {
        const copy = copier(read.form, raw, read.owner.key)
        for (const waiter of waiters) waiter.resolve(copy())
      }
    } catch (error) {
      // A reply transformer threw, which fails the command on the bare client too.
      this.reject(error)
    }
  }

  reject(error: unknown): void {
    for (const waiter of this.waiters) waiter.reject(error)
  }
}

export function append<Group>(groups: Map<Group, Waiter[]>, group: Group, waiter: Waiter): void {
  const members = groups.get(group)
  if (members) members.push(waiter)
  else groups.set(group, [waiter])
}

/** Groups equal reads that follow each other. Sent in this order, they keep the order of the calls. */
export function inRuns(waiters: readonly Waiter[]): Party[] {
  const parties: Party[] = []
  let last: Party | undefined
  for (const waiter of waiters) {
    if (last?.read === waiter.read) last.add(waiter)
    else {
      last = new Party(waiter)
      parties.push(last)
    }
  }
  return parties
}

/** Groups equal reads wherever they stand. These keep the order of the calls only as one snapshot. */
export function byRead(waiters: readonly Waiter[]): Party[] {
  const parties = new Map<Read, Party>()
  for (const waiter of waiters) {
    const party = parties.get(waiter.read)
    if (party) party.add(waiter)
    else parties.set(waiter.read, new Party(waiter))
  }
  return [...parties.values()]
}
