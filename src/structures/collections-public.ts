export type {
  Item as CollectionItem,
  Page as CollectionPage,
  PageOptions as CollectionPageOptions,
} from './buckets/handle.ts'
export type { CollectionInput } from './collections.ts'
export type { HashEntries, SplitHash } from './hash/hash.ts'
export type { SplitSet } from './set/set.ts'
