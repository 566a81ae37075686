import type { Key } from './key.ts'

const PART = /^heatsink:split:\{[^}]+\}:(.*):(?:[\w-]{16}:\d+(?::state|:changes)?|layout)$/s

/** The split key that this bucket, or other record of a split, belongs to. */
export const splitOwnerOf = (key: Key): Key | undefined => PART.exec(key)?.[1]
