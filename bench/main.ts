import { readdirSync } from 'node:fs'
import { program } from 'commander'
import { compileJobs } from './harness/child.ts'
import { Bench } from './harness/context.ts'
import { describeMachine } from './harness/machine.ts'
import { type Case, renderReport, renderTargets, type Target } from './harness/report.ts'

const suites = new URL('suites/', import.meta.url)
const cases: Case[] = []
for (const file of readdirSync(suites).sort()) cases.push(...(await import(new URL(file, suites).href)).cases)
const names = cases.map(({ name }) => name).join(', ')

program
  .name('npm run bench --')
  .argument('[filters...]', `run the cases whose name contains a filter: ${names}`)
  .option('--quick', 'fewer and shorter rounds, too noisy to publish')
  .parse()

const filters = program.args
const unmatched = filters.find((filter) => !cases.some(({ name }) => name.includes(filter)))
if (unmatched) program.error(`No case name contains "${unmatched}". The cases are: ${names}`)
const chosen = cases.filter(({ name }) => !filters.length || filters.some((filter) => name.includes(filter)))

const bench = new Bench(Boolean(program.opts().quick))
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => bench.close().finally(() => process.exit(130)))
}

try {
  await compileJobs()
  console.log(await describeMachine(bench))
  const targets: Target[] = []
  for (const { name, title, run } of chosen) {
    const startedAt = performance.now()
    console.log(`\n## ${title}\n`)
    try {
      const report = await run(bench)
      targets.push(...(report.targets ?? []))
      console.log(renderReport(report))
    } catch (error) {
      console.log('This case failed, so it has no figures.')
      console.error(error)
      targets.push({ name: title, goal: 'runs with right replies', measured: 'failed', met: false })
      process.exitCode = 1
    } finally {
      await bench.stopChildren()
    }
    console.error(`[${name}: ${((performance.now() - startedAt) / 1000).toFixed(1)} s]`)
  }
  if (targets.length > 0) console.log(`\n## Targets\n\n${renderTargets(targets)}`)
} finally {
  await bench.close()
}
