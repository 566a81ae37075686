import { createHash } from 'node:crypto'
import { type Argument, toKey } from '../../redis/key.ts'
import { array, bulk, integer, type Wire } from '../../redis/resp/wire.ts'
import { SLOT_COUNT, slotOf } from '../../redis/slots.ts'
import type { Session } from '../session.ts'
import { addressOf } from '../upstream/topology.ts'
import { refusal, subcommandOf, wrongArity } from './table.ts'

const STATE = Object.entries({
  state: 'ok',
  slots_assigned: SLOT_COUNT,
  slots_ok: SLOT_COUNT,
  slots_pfail: 0,
  slots_fail: 0,
  known_nodes: 1,
  size: 1,
  current_epoch: 1,
  my_epoch: 1,
}).map(([name, value]) => `cluster_${name}:${value}\r\n`)

/** Shows a cluster client one node, the proxy, that owns every slot. */
export function clusterReply({ client, host: { announce }, identity }: Session, args: Argument[]): Wire {
  const { localAddress = '', localPort = 0 } = client.socket
  const { host, port } = announce
    ? addressOf(announce)
    : { host: localAddress.replace(/^::ffff:/, ''), port: localPort }
  const id = createHash('sha1').update(`${host}:${port}`).digest('hex')
  const slots = [integer(0), integer(SLOT_COUNT - 1)]
  const map = (fields: Record<string, Wire>): Wire => {
    const items = Object.entries(fields).flatMap(([name, value]) => [bulk(name), value])
    return identity.protocol === 3 ? `%${items.length / 2}\r\n${items.join('')}` : array(items)
  }
  switch (subcommandOf(args)) {
    case 'slots':
      return array([array([...slots, array([bulk(host), integer(port), bulk(id)])])])
    case 'shards': {
      const where = { id: bulk(id), port: integer(port), ip: bulk(host), endpoint: bulk(host) }
      const node = map({
        ...where,
        role: bulk('master'),
        'replication-offset': integer(0),
        health: bulk('online'),
      })
      return array([map({ slots: array(slots), nodes: array([node]) })])
    }
    case 'nodes':
      return bulk(`${id} ${host}:${port}@0 myself,master - 0 0 1 connected 0-${SLOT_COUNT - 1}\n`)
    case 'info':
      return bulk(STATE.join(''))
    case 'myid':
      return bulk(id)
    case 'keyslot':
      return args.length === 2 ? integer(slotOf(toKey(args[1] as Argument))) : wrongArity('cluster|keyslot')
    default:
      return refusal(`cluster ${subcommandOf(args).slice(0, 32)}`, 'manage the cluster on its own nodes')
  }
}
