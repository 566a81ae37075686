import type { Key } from '../redis/key.ts'
import type { Form } from './link.ts'

/**
 * Returns a function that gives each caller the reply as a value of its own, which it is free to change.
 * Nothing that it keeps points into the socket's buffer. Flat values are copied; anything else, such as what
 * a custom transformer builds, is decoded afresh.
 */
export function copier(form: Form, raw: unknown, key: Key): () => unknown {
  if (!form.binary) {
    const value = form.decode(raw, key)
    if (isPrimitive(value)) return () => value
    if (isFlat(value, Array.prototype)) return () => (value as unknown[]).slice()
    if (isFlat(value, Object.prototype)) {
      const compact = { ...value }
      return () => ({ ...compact })
    }
    if (isFlat(value, null)) return () => Object.assign(Object.create(null), value)
  }
  const kept = cloneRaw(raw, unpooled)
  if (kept instanceof Buffer && form.isPlain()) return () => pooled(kept)
  return () => form.decode(cloneRaw(kept, pooled), key)
}

function isPrimitive(value: unknown): boolean {
  return value === null || typeof value !== 'object'
}

function isFlat(value: unknown, prototype: object | null): value is object {
  return Object.getPrototypeOf(value) === prototype && Object.values(value as object).every(isPrimitive)
}

function pooled(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafe(bytes.length)
  copy.set(bytes)
  return copy
}

/** A small pooled Buffer would keep its whole pool alive for as long as it is cached. */
function unpooled(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length)
  copy.set(bytes)
  return copy
}

function cloneRaw(raw: unknown, copy: (bytes: Buffer) => Buffer): unknown {
  if (isPrimitive(raw)) return raw
  if (raw instanceof Buffer) return copy(raw)
  if (Array.isArray(raw)) return raw.map((item) => cloneRaw(item, copy))
  return Object.fromEntries(Object.entries(raw as object).map(([name, item]) => [name, cloneRaw(item, copy)]))
}
