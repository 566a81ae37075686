import { type Case, figure, millis, times } from '../harness/report.ts'
import { commandsPerCallOf, interleave, medianOf, rateOf, startEach } from '../harness/rounds.ts'
import type { start as loadJob } from '../jobs/http-load.ts'
import type { RequestShape, start as serverJob } from '../jobs/http-server.ts'
import { type Contender, contenders, USUAL_CONTENDERS } from '../load/contenders.ts'
import { HOT_KEY, valueFor } from '../load/data.ts'

const PACED_PER_SEC = 5000
const NAMES: Contender[] = [...USUAL_CONTENDERS, 'maxStaleAutopipelined']

function caseOf(shape: RequestShape): Case {
  return {
    name: `http-${shape.also.replace(' ', '-')}-${shape.order}`,
    title: `HTTP: a hot read and a ${shape.also}, in ${shape.order}`,
    async run(bench) {
      const deployment = await bench.catalogue()
      await deployment.nodes[0]?.call('SET', HOT_KEY, valueFor(HOT_KEY))
      const ports = await startEach(NAMES, async (contender) => {
        const options = { ...shape, contender, endpoint: deployment.endpoint }
        return (await bench.spawn<typeof serverJob>('http-server', options)).port()
      })
      const load = await bench.spawn<typeof loadJob>('http-load', { ports: [...ports.values()] })
      for (const port of ports.values()) await load.warmUp(port, 800)

      const timing = { rounds: bench.repeats(3), roundMs: 220, leadInMs: 60 }
      const saturated = await interleave(deployment, ports, timing, load.saturate)
      const paced = await interleave(deployment, ports, timing, (port, ms) =>
        load.pace(port, ms, PACED_PER_SEC),
      )
      const baseline = rateOf(saturated.get('autopipelined'))
      return {
        method:
          'A `node:http` server, loaded by another process over 64 keep-alive connections: first saturated, then ' +
          `paced at ${figure(PACED_PER_SEC)} requests/s with latency counted from when each request was due. The ` +
          `${shape.also} always reaches Redis, so one command per request is the floor.`,
        rows: NAMES.map((name) => ({
          Contender: contenders[name].label,
          'Saturated requests/s': figure(rateOf(saturated.get(name))),
          'Against autopipelined': times(rateOf(saturated.get(name)) / baseline),
          'Commands per request': commandsPerCallOf(saturated.get(name)).toFixed(2),
          'Paced p50': millis(medianOf(paced.get(name), (round) => round.p50)),
          'Paced p99': millis(medianOf(paced.get(name), (round) => round.p99)),
          'Paced commands per request': commandsPerCallOf(paced.get(name)).toFixed(2),
        })),
      }
    },
  }
}

export const cases: Case[] = [
  caseOf({ also: 'cold read', order: 'sequence' }),
  caseOf({ also: 'cold read', order: 'parallel' }),
  caseOf({ also: 'write', order: 'sequence' }),
  caseOf({ also: 'write', order: 'parallel' }),
]
