import { execFileSync } from 'node:child_process'
import { findRedisServer } from '../../src/demo/servers/binary.ts'

/** What differs between the servers that HEATSINK_REDIS_SERVER may name. */
const banner = execFileSync(await findRedisServer(), ['--version'], { encoding: 'utf8' })

export const isValkey = /^Valkey/.test(banner)
export const isRedis6 = / v=6\./.test(banner)
/** Later versions let a full server queue reads inside MULTI. */
export const refusesQueuedReads = / v=(6|7\.0)\./.test(banner)

export const ALLOW_DEBUG = isRedis6 ? [] : ['--enable-debug-command', 'yes']
/** ACL rules. Redis 6 cannot take one subcommand away. */
export const NO_TRACKING = isRedis6
  ? ['-client', '+client|id', '+client|setname', '+client|kill']
  : ['-client|tracking']
