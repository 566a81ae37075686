import { types } from 'node:util'
import type { Client, Pipeline } from './types.ts'

const prototypes = new WeakMap<object, object>()

/**
 * A new pipeline's equal that dies young. ioredis gives each pipeline a `length` getter of its own, which V8
 * keeps in old space, so its commands and replies survive until a full collection. That is half of what a
 * pipeline costs. The copy inherits its getter. A pipeline that anything else has touched is left as it is.
 */
export function lighten(pipeline: Pipeline, client: Client): Pipeline {
  const marked = types.isProxy(pipeline) || Object.getOwnPropertySymbols(pipeline).length > 0
  if (marked || pipeline._queue.length > 0) return pipeline
  const copy = Object.create(withLength(Object.getPrototypeOf(pipeline)))
  // Instrumentation may define a method that is not enumerable.
  for (const name of Object.getOwnPropertyNames(pipeline)) {
    if (name === 'length') continue
    const value = pipeline[name as keyof Pipeline]
    const isMethod = typeof value === 'function' && name !== 'resolve' && name !== 'reject'
    if (isMethod && value !== client[name as keyof Client]) return pipeline
    copy[name] = value
  }
  copy._queue = []
  copy._result = []
  copy.promise = new Promise((resolve, reject) => {
    copy.resolve = resolve
    copy.reject = reject
  })
  return copy
}

function withLength(prototype: object): object {
  const known = prototypes.get(prototype)
  if (known) return known
  const made = Object.create(prototype, {
    length: {
      get(this: Pipeline) {
        return this._queue.length
      },
    },
  })
  prototypes.set(prototype, made)
  return made
}
