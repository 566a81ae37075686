import type { Cluster, Redis } from 'ioredis'
import type { Sender } from '../../structures/buckets/sender.ts'

export function senderOn(redis: Redis | Cluster): Sender {
  return {
    call: (name, ...args) => redis.callBuffer(name, ...args),
    eval: (script, keys, args) => redis.callBuffer('eval', script.lua, keys.length, ...keys, ...args),
  }
}
