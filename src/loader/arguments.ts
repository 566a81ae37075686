import type * as z from 'zod/mini'
import { HeatsinkError } from '../base/errors.ts'
import { type Argument, type Key, MAX_KEY_LENGTH, toArgument, toKey } from '../redis/key.ts'

export function invalid(message: string): HeatsinkError {
  return new HeatsinkError('INVALID_ARGUMENT', message)
}

/** The key as Redis stores it. */
export function storedKey(prefix: string, name: unknown, method: string): Key {
  if (typeof name === 'string') return prefix + toKey(name)
  if (!(name instanceof Buffer)) {
    throw invalid(`${method}() takes keys as strings or Buffers, such as 'product:' + id`)
  }
  const key = toKey(Buffer.concat([Buffer.from(toArgument(prefix)), name]))
  if (isWhole(key)) return key
  throw invalid(`${method}() takes binary keys of up to ${MAX_KEY_LENGTH} bytes; use a hash of a longer one`)
}

/** `toKey` cuts long binary names short. */
export function isWhole(key: Key): boolean {
  return key.length <= MAX_KEY_LENGTH || key.isWellFormed()
}

export function isList(value: unknown): value is Iterable<unknown> | AsyncIterable<unknown> {
  if (typeof value !== 'object' || value === null || value instanceof Buffer) return false
  return Symbol.iterator in value || Symbol.asyncIterator in value
}

export function keyList(keys: unknown, method: string, limit: number): Argument[] {
  if (!isList(keys) || !(Symbol.iterator in keys)) throw invalid(`${method}() takes a list of keys first`)
  const list = [...keys]
  if (list.length > limit) throw invalid(`${method}() takes up to ${limit} keys; split the list`)
  return list as Argument[]
}

export function nameArgument(name: unknown, method: string): string {
  if (typeof name === 'string' && name !== '') return name
  throw invalid(`${method}() takes a name first, as text that is not empty`)
}

export function assertLoader(loader: unknown, method: string): void {
  if (typeof loader === 'function') return
  throw invalid(`${method}() takes a function second, which it calls on a miss: () => db.find(id)`)
}

export function parseOptions<T>(schema: z.ZodMiniType<T>, options: unknown, method: string): T {
  const result = schema.safeParse(options)
  if (result.success) return result.data
  const problems = result.error.issues.map(
    ({ path, message }) => `${path[0]?.toString() ?? 'options'} ${message}`,
  )
  throw invalid(`${method}(): ${problems.join('; ')}`)
}

export async function* inChunks<T>(items: Iterable<T> | AsyncIterable<T>, size: number): AsyncGenerator<T[]> {
  let chunk: T[] = []
  for await (const item of items) {
    if (chunk.push(item) < size) continue
    yield chunk
    chunk = []
  }
  if (chunk.length > 0) yield chunk
}
