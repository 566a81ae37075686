/**
 * Has V8 store an object's properties at fixed offsets, as it does for a prototype that is in use. An object
 * that was built key by key is otherwise a hash table, and one lookup there is a tenth of a cached read.
 */
export function preferFastProperties(object: object): void {
  const heir: { absent?: undefined } = Object.create(object)
  // Enough lookups for V8 to start recording them.
  for (let i = 0; i < 1000; i++) if (heir.absent) return
}
