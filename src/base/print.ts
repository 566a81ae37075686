/** Control characters, line separators, and the marks that hide or reorder text. */
export const UNSEEN = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\u2060\ufeff]/gu

const UNITS = ['B', 'KB', 'MB', 'GB', 'TB']

/** In powers of 1024, as sizes are read. */
export function printSize(bytes: number): string {
  const size = Math.abs(bytes)
  const power = size < 1024 ? 0 : Math.min(UNITS.length - 1, Math.floor(Math.log2(size) / 10))
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${UNITS[power]}`
}

/** Rounded, with commas. Intl would add its start-up time to every command. */
export const printCount = (value: number) => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',')

export function plural(number: number, one: string, many = `${one}s`): string {
  return `${printCount(number)} ${number === 1 ? one : many}`
}
