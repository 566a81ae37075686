import * as redis6 from 'redis'
import * as redis5 from 'redis5'
import { onTestFinished } from 'vitest'

/** For `describe.each(nodeRedises)('$name', ({ createClient, RESP }) => ...)`. */
export const nodeRedises = [6, 5].flatMap((major) =>
  [3, 2].map((RESP) => {
    const { createClient, createClientPool, createCluster, createSentinel, defineScript, RESP_TYPES } =
      major === 6 ? redis6 : redis5
    const name = `node-redis ${major}, RESP${RESP}`
    return {
      name,
      major,
      RESP,
      createClient,
      createClientPool,
      createCluster,
      createSentinel,
      defineScript,
      RESP_TYPES,
    }
  }),
)

export async function destroy(client) {
  if (client.isOpen) await client.destroy()
}

/** Connects any kind of node-redis client, for one test. */
export async function opened(client) {
  onTestFinished(() => destroy(client))
  await client.on('error', () => {}).connect()
  return client
}
