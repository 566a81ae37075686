export const VALUE_BYTES = 1024
export const CATALOGUE_KEYS = 1_000_000
export const HOT_KEY = 'product:hot'
const FILL_BATCH = 50_000

/** Each value starts with its key's name, so a reply meant for another key is caught. */
export const valueFor = (name: string, bytes = VALUE_BYTES): string => name.padEnd(bytes, '.')

export const catalogueKey = (id: number): string => `product:${id}`
export const uniformKey = (random: () => number): string =>
  catalogueKey(Math.floor(random() * CATALOGUE_KEYS))

const FILL_SCRIPT = `
  local padding = string.rep('.', ${VALUE_BYTES})
  for id = tonumber(ARGV[1]), tonumber(ARGV[2]) do
    local key = 'product:' .. id
    redis.call('SET', key, key .. string.sub(padding, #key + 1))
  end`

/** Takes about 1.4 GB of the server's memory. */
export async function fillCatalogue(server: { call(...args: string[]): Promise<unknown> }): Promise<void> {
  for (let first = 0; first < CATALOGUE_KEYS; first += FILL_BATCH) {
    await server.call('EVAL', FILL_SCRIPT, '0', String(first), String(first + FILL_BATCH - 1))
  }
}
