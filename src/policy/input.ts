import type { OverloadInput } from './overload.ts'
import type { Duration, Size } from './units.ts'

/** A policy as it is written, in code or in a YAML or JSON file. */
export interface PolicyInput {
  /** The format version. Default: 1. */
  version?: 1
  /** The first rule that matches a key applies to it. */
  rules?: readonly RuleInput[]
  /** Templates such as `user:{name}:cart`, for keys whose variable parts cannot be inferred. */
  templates?: readonly string[]
  /** Sends every command straight to Redis: nothing is counted, shared or cached. */
  bypass?: boolean
  /** When a key is hot. Any one of these is enough. */
  hot?: {
    /** Reads and writes per second in this process. Default: 100. */
    perSecond?: number
    /** Its share of this client's traffic to its node, once it has 50 accesses a second. Default: `10%`. */
    share?: string
    /** Default: `5MB`. */
    bytesPerSecond?: Size
    /** How long a key must stay under half of every threshold before it cools. Default: `5s`. */
    coolAfter?: Duration
    /** How many keys are followed individually, hot and warm ones included. Default: 4096. */
    maxKeys?: number
  }
  /** When a key is big. Either is enough. */
  big?: {
    /** Bytes in one command or reply. Default: `100KB`. */
    bytes?: Size
    /** Default: 5000. */
    elements?: number
  }
  /** The bounds of the memory that serves cached reads. */
  cache?: {
    /** Default: `64MB`. */
    maxBytes?: Size
    /** One entry is the reply to one command with its arguments. Default: 10000. */
    maxEntries?: number
  }
  /** What one copy can safely serve, for `copies: 'auto'`. */
  perCopy?: {
    /** Default: 20000. */
    readsPerSecond?: number
    /** Default: `50MB`. */
    bytesPerSecond?: Size
  }
}

export interface RuleInput extends OverloadInput {
  /** A glob over the key as Redis stores it, `keyPrefix` included. */
  match: string
  /** Serves hot keys from memory, never older than this. */
  maxStale?: Duration
  /** How many places serve a hot key's reads, the original included, or `auto` to follow demand. Needs `maxStale`. */
  copies?: number | 'auto'
  /** `false` keeps nothing in memory, so that only copies use `maxStale`. Default: true. */
  local?: boolean
  /** In the proxy: when a hot key is missing, one GET gets nil and the others wait this long for its SET. */
  rebuild?: Duration
  /** Forbids every stale answer. */
  exact?: boolean
  /** Treats the keys as hot from their first read. */
  pin?: boolean
  /** Only counts the reads that `maxStale` would have served, and the calls that would have been refused. */
  observe?: boolean
  /** Shows the keys' template in place of their names, everywhere. */
  hide?: boolean
  /** Translates field and member commands to the buckets of the keys that `heatsink split` has moved. */
  split?: boolean
  /** Sends every command on these keys to this dedicated Redis. Fixed at start-up. */
  livesOn?: string
  /** Puts the copies on this dedicated Redis. */
  copiesOn?: string
}
