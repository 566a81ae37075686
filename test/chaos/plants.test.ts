import { beforeAll, describe, expect, it } from 'vitest'
import { PLANTS } from '../../chaos/plants.ts'
import { launch } from '../support/processes.ts'

const chaos = (...args: string[]) =>
  launch(process.execPath, ['--import', 'tsx', 'chaos/main.ts', ...args]).result

// One run holds every plant, since each is reported as a kind of its own. The failovers must excuse none.
describe('a run with planted faults', () => {
  let result
  let report
  beforeAll(async () => {
    const script = ['--seed', '2', '--duration', '10s', '--rate', '2500', '--json']
    const faults = ['--faults', 'kill-primary-ahead', 'flush-scripts']
    result = await chaos(...script, ...faults, '--plant', ...Object.keys(PLANTS))
    report = JSON.parse(result.stdout)
  }, 180_000)

  it.each(Object.entries(PLANTS))('reports %s as %s', (_, kind) => {
    expect(report.violations.map((violation) => violation.kind)).toContain(kind)
  })

  it('fails, and counts what Redis lost apart', () => {
    expect([result.code, report.passed]).toEqual([1, false])
    expect(report.lostByRedis.failovers).toBeGreaterThan(0)
  })
})

it('names the choices for an unknown plant', async () => {
  const { code, stderr } = await chaos('--plant', 'nothing')
  expect([code, stderr]).toEqual([2, expect.stringContaining('late-join')])
})
