/** Payload bytes in a reply or an argument list, without protocol framing. */
export function bytesOf(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value)
  if (value === null || value === undefined) return 0
  if (typeof value !== 'object') return 8
  if (value instanceof Uint8Array) return value.length
  let bytes = 0
  if (Array.isArray(value)) for (const item of value) bytes += bytesOf(item)
  else for (const [name, item] of Object.entries(value)) bytes += name.length + bytesOf(item)
  return bytes
}

/** How many items a reply holds: zero for a single value. */
export function itemsOf(reply: unknown): number {
  if (Array.isArray(reply)) return reply.length
  if (typeof reply !== 'object' || reply === null || reply instanceof Uint8Array) return 0
  return 2 * Object.keys(reply).length
}
