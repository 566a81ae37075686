import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type ClientOptions, connect } from '../load/contenders.ts'
import { HOT_KEY, uniformKey, valueFor } from '../load/data.ts'
import { seededRandom } from '../load/numbers.ts'

export interface RequestShape {
  also: 'cold read' | 'write'
  order: 'sequence' | 'parallel'
}

const SESSIONS = 10_000

/** Every request reads the hot key, makes one other call, and answers with the hot key's value. */
export async function start(options: ClientOptions & RequestShape) {
  const client = await connect(options)
  const random = seededRandom()
  const session = valueFor('session')

  async function coldRead(): Promise<boolean> {
    const key = uniformKey(random)
    return String(await client.coldGet(key)).startsWith(`${key}.`)
  }
  async function write(): Promise<boolean> {
    return (await client.coldSet(`session:${Math.floor(random() * SESSIONS)}`, session)) === 'OK'
  }
  const other = options.also === 'write' ? write : coldRead

  const server = createServer({ keepAliveTimeout: 0 }, async (_request, response) => {
    const [value, isRight] =
      options.order === 'parallel'
        ? await Promise.all([client.get(HOT_KEY), other()])
        : [await client.get(HOT_KEY), await other()]
    if (!isRight) throw new Error(`Wrong reply to a ${options.also}`)
    response.end(value)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { port: async () => (server.address() as AddressInfo).port }
}
