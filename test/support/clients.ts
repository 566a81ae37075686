import * as ioredis6 from 'ioredis'
import * as ioredis5 from 'ioredis5'
import * as iovalkey from 'iovalkey'

/** For `describe.each(clients)('$name', ({ Redis, Cluster }) => ...)`. */
export const clients = [
  { name: 'ioredis 6', major: 6, Redis: ioredis6.Redis, Cluster: ioredis6.Cluster },
  { name: 'ioredis 5', major: 5, Redis: ioredis5.Redis, Cluster: ioredis5.Cluster },
]

/** A fork of ioredis 5, which goes through the same adapter. */
export const valkeyClient = { name: 'iovalkey', major: 5, Redis: iovalkey.Redis, Cluster: iovalkey.Cluster }
