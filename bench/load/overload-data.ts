export const KEYS = 1000
export const VALUE = 'v'.repeat(1024)
export const keyAt = (index: number): string => `overload:value:${index % KEYS}`
export const hashAt = (index: number): string => `overload:hash:${index % KEYS}`
export const COUNTER = 'overload:counter'
export const BATCH = 100
