/** Buckets outlive their collection by this much, so that a late renewal or a fast clock loses none. */
export const GRACE_MS = 60_000

export const NOW = `
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
`

/** The start of a script whose keys are those of one bucket. */
export const BUCKET = `
local data, state, changes = KEYS[1], KEYS[2], KEYS[3]
local function keepUntil(expiresAt, ...)
  for _, key in ipairs({...}) do
    if expiresAt == '0' then redis.call('PERSIST', key)
    else redis.call('PEXPIREAT', key, string.format('%.0f', expiresAt + ${GRACE_MS})) end
  end
end
local function noteSize(filled, expiresAt)
  local exists = tostring(redis.call('EXISTS', data))
  if exists ~= filled then redis.call('HSET', state, 'filled', exists) end
  if expiresAt ~= '0' then keepUntil(expiresAt, data) end
end
`

export const COMMANDS = {
  hash: { size: 'HLEN', scan: 'HSCAN', remove: 'HDEL', stride: 2 },
  set: { size: 'SCARD', scan: 'SSCAN', remove: 'SREM', stride: 1 },
  zset: { size: 'ZCARD', scan: 'ZSCAN', remove: 'ZREM', stride: 2 },
} as const
