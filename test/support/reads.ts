export async function fillEveryType(server) {
  await server.call('mset', 'str', 'héllo', 'str2', 'other')
  await server.call('hset', 'hash', 'a', '1', 'b', 'zwölf', '__proto__', 'x')
  await server.call('rpush', 'list', 'a', 'b', 'a')
  await server.call('sadd', 'set', 1, 2, 3)
  await server.call('sadd', 'set2', 2, 3, 4)
  await server.call('zadd', 'zset', 1, 'a', 2.5, 'b', 'inf', 'c')
}

/** At least one call of each read that may be shared, on the keys of `fillEveryType`. */
export const SINGLE_KEY_READS = [
  'get str',
  'getrange str 1 3',
  'substr str 0 1',
  'strlen str',
  'getbit str 1',
  'bitcount str',
  'bitpos str 1',
  'type str',
  'exists str',
  'hget hash b',
  'hexists hash a',
  'hstrlen hash b',
  'hmget hash a none b',
  'hgetall hash',
  'hgetall missing',
  'hkeys hash',
  'hvals hash',
  'hlen hash',
  'llen list',
  'lindex list 1',
  'lrange list 0 -1',
  'lpos list a COUNT 0',
  'sismember set 1',
  'smismember set 1 9',
  'smembers set',
  'scard set',
  'zcard zset',
  'zcount zset 0 2',
  'zlexcount zset - +',
  'zscore zset b',
  'zscore zset c',
  'zmscore zset a none',
  'zrank zset b',
  'zrevrank zset none',
  'zrange zset 0 -1 WITHSCORES',
  'zrangebyscore zset 0 3',
  'zrangebylex zset - +',
  'zrevrange zset 0 1',
  'zrevrangebyscore zset 3 0 WITHSCORES',
  'zrevrangebylex zset + -',
]
export const MULTI_KEY_READS = [
  'mget str missing str2',
  'exists str str2',
  'sinter set set2',
  'sunion set set2',
  'sdiff set set2',
]

/** The single-key reads that memory or a copy may answer. A count cannot be bounded where fields expire. */
export async function cacheableReads(server) {
  const hasFieldTtls = (await server.call('command', 'info', 'hpttl'))[0] !== null
  return SINGLE_KEY_READS.filter((line) => !(hasFieldTtls && line.startsWith('hlen')))
}
