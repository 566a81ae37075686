/**
 * Wraps a short-lived function that is assigned to a property. V8 puts one that is written as `a.b = () => {}`
 * in old space, where it keeps all that it refers to, replies included, until a full collection.
 */
export function young<Fn>(fn: Fn): Fn {
  return fn
}
