export type { BloomFilter } from './bloom.ts'
export type {
  BatchLoader,
  BatchResult,
  BloomId,
  BloomOptions,
  Codec,
  Fetched,
  FetchOptions,
  Frozen,
  LoadContext,
  Loader,
  PreloadOptions,
  PreloadResult,
  PutOptions,
} from './types.ts'
