import { beforeAll, describe } from 'vitest'
import { clients, valkeyClient } from '../support/clients.ts'
import { type Stage, startStage } from './contract/stage.ts'
import { contract } from './contract/suite.ts'
import { ioredisSubject } from './ioredis-subject.ts'

const variants = [...clients, valkeyClient].flatMap((library) =>
  [false, true].flatMap((enableAutoPipelining) =>
    ['', 'app:'].map((keyPrefix) => ({
      title: `${library.name}${enableAutoPipelining ? ', autopipelined' : ''}${keyPrefix && ', keyPrefix'}`,
      subject: ioredisSubject(library, { enableAutoPipelining, keyPrefix }),
    })),
  ),
)

describe.each(['standalone', 'Cluster'])('%s', (topology) => {
  const clustered = topology === 'Cluster'
  let stage: Stage
  beforeAll(async () => {
    stage = await startStage(clustered)
    return stage.stop
  })

  for (const [index, { title, subject }] of variants.entries()) {
    describe(title, () => contract(subject, () => stage, 2 * index + Number(clustered)))
  }
})
