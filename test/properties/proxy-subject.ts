import type { Totals } from '../../src/engine/report-types.ts'
import { Policy } from '../../src/policy/policy.ts'
import { ProxyServer } from '../../src/proxy/proxy.ts'
import { SlotMap } from '../../src/proxy/upstream/topology.ts'
import { ANY_PORT, totalOf } from '../proxy/support.ts'
import type { Subject, Target } from './contract/subject.ts'
import { ioredisSubject } from './ioredis-subject.ts'

/** A bare client, once straight to Redis and once through a proxy. */
export function proxySubject(library): Subject {
  const client = ioredisSubject(library, { enableAutoPipelining: false, keyPrefix: '' })
  return {
    ...client,
    async connect(target) {
      const { host, port } = target.nodes[0].announced
      return {
        ...(await client.connect(target)),
        async protect(policy, clock) {
          const proxy = await ProxyServer.start({
            url: `redis://${host}:${port}`,
            listen: ANY_PORT,
            policy: new Policy(policy),
            log() {},
            clock,
            random: () => 0.5,
          })
          useRelays(proxy, target)
          const nodes = [{ announced: proxy.address, relay: proxy.address }]
          const through = await client.connect({ ...target, nodes })
          return {
            driver: {
              ...through.bare,
              async send(call) {
                const reply = await through.bare.send(call)
                // The driver flushes each primary that it sees, and here it sees one.
                return target.clustered && call.name === 'flushdb' ? target.nodes.map(() => reply[0]) : reply
              },
            },
            totals: () =>
              ({
                sharedReads: totalOf(proxy, (stats) => stats.sharedReads),
                cachedReads: totalOf(proxy, (stats) => stats.cachedReads),
              }) as Totals,
            async close() {
              through.close()
              proxy.close()
            },
          }
        },
      }
    },
  }
}

/** The nodes announce their own addresses, which would lead past the relays. They share the slots evenly. */
function useRelays({ lanes: { topology } }: ProxyServer, { nodes }: Target) {
  const each = 16_384 / nodes.length
  topology.close()
  topology.map = new SlotMap(
    nodes.map(({ relay }, index) => ({
      primary: { address: `${relay.host}:${relay.port}` },
      slots: [[index * each, (index + 1) * each - 1]],
    })),
  )
}
