import { beforeAll, describe } from 'vitest'
import { nodeRedises } from '../support/node-redis.ts'
import { startWatching } from '../support/servers.ts'
import { type Stage, startStage } from './contract/stage.ts'
import { SCRIPT } from './contract/subject.ts'
import { contract } from './contract/suite.ts'
import { type Kind, nodeRedisSubject } from './node-redis-subject.ts'

describe.each<Kind>(['client', 'pool', 'cluster', 'sentinel'])('%s', (kind) => {
  let stage: Stage
  let sentinel: Awaited<ReturnType<typeof startWatching>> | undefined
  beforeAll(async () => {
    stage = await startStage(kind === 'cluster')
    // The client would send it again after NOSCRIPT, behind later commands.
    await stage.everywhere('script', 'load', SCRIPT)
    if (kind === 'sentinel') sentinel = await startWatching(stage.target('on').nodes[0].announced, 'stage')
    return () => Promise.all([sentinel?.stop(), stage.stop()])
  })
  const findSentinel = () =>
    sentinel && { name: 'stage', sentinelRootNodes: [{ host: sentinel.host, port: sentinel.port }] }

  for (const [index, library] of nodeRedises.entries()) {
    // Only node-redis 6 has the option.
    const keyPrefix = library.major === 6 && (library.RESP === 2) === (kind === 'client') ? 'app:' : ''
    describe(`${library.name}${keyPrefix && ', keyPrefix'}`, () =>
      contract(
        nodeRedisSubject(library, kind, keyPrefix, findSentinel),
        () => stage,
        10 * kind.length + index,
      ))
  }
})
