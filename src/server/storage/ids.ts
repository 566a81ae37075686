import { randomBytes } from 'node:crypto'

let sequence = 0

/** Unique across servers, and in the order of `now` when sorted as text. */
export function newId(now: number): string {
  const digits = (value: number, width: number): string => Math.floor(value).toString(36).padStart(width, '0')
  return digits(now, 9) + digits(sequence++ % 36 ** 3, 3) + randomBytes(3).toString('hex')
}
