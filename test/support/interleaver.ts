import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { HOST } from '../../src/demo/servers/ports.ts'

/**
 * A relay that passes requests on one command at a time and awaits `between` after each. Redis runs all that
 * arrives together without a break, so otherwise no other client could write in the middle of a batch.
 * Arguments must not look like the start of a command.
 */
export async function startInterleaver(targetPort: number) {
  const sockets = new Set<Socket>()
  const server = createServer({ noDelay: true }, async (client) => {
    const upstream = connect({ host: HOST, port: targetPort, noDelay: true })
    for (const socket of [client, upstream]) {
      sockets.add(socket)
      socket.on('error', () => {})
      socket.on('close', () => {
        sockets.delete(socket)
        client.destroy()
        upstream.destroy()
      })
    }
    upstream.pipe(client)
    let passed = Promise.resolve()
    client.on('data', (chunk) => {
      for (const command of chunk.toString('latin1').split(/(?=\*\d+\r\n\$)/)) {
        passed = passed.then(async () => {
          upstream.write(command, 'latin1')
          await relay.between?.(command)
        })
      }
    })
  })
  await once(server.listen(0, HOST), 'listening')

  const relay = {
    host: HOST,
    port: (server.address() as { port: number }).port,
    between: undefined as ((command: string) => unknown) | undefined,
    async stop() {
      for (const socket of sockets) socket.destroy()
      await new Promise((resolve) => server.close(resolve))
    },
  }
  return relay
}
