import { beforeAll, describe } from 'vitest'
import { clients } from '../support/clients.ts'
import { type Stage, startStage } from './contract/stage.ts'
import { contract } from './contract/suite.ts'
import { proxySubject } from './proxy-subject.ts'

describe.each(['standalone', 'Cluster'])('%s through the proxy', (topology) => {
  const clustered = topology === 'Cluster'
  let stage: Stage
  beforeAll(async () => {
    stage = await startStage(clustered)
    return stage.stop
  })

  // The first speaks RESP3, and the second RESP2.
  for (const [index, library] of clients.entries()) {
    describe(library.name, () =>
      contract(proxySubject(library), () => stage, 20 + 2 * index + Number(clustered)),
    )
  }
})
