import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { vi } from 'vitest'
import { attachForTest, connect } from '../support/attached.ts'
import { skippingClock } from '../support/skipping-clock.ts'

export { sleep }
export const TTL = { ttl: '10m' }

/** Each sink has its own connection and state, as a process of the fleet would. */
export function fleetOn(server, Client = Redis) {
  return async (policy = {}, options = {}) =>
    attachForTest(await connect(Client, server, options), policy, skippingClock())
}

/** A loader that ends when the test says so. */
export function gated() {
  let begin
  let finish
  let fail
  const started = new Promise((resolve) => {
    begin = resolve
  })
  const result = new Promise((resolve, reject) => {
    finish = resolve
    fail = reject
  })
  const loader = vi.fn((_key, context) => {
    begin(context)
    return result
  })
  return { loader, started, finish, fail }
}

export const never = () => {
  throw new Error('The loader must not be called')
}
