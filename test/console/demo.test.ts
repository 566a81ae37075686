import { readdirSync } from 'node:fs'
import { describe, expect, onTestFinished, test } from 'vitest'
import { tempFolder } from '../support/folders.ts'
import { childrenOf, isRunning, launch } from '../support/processes.ts'
import { buildConsole, hasChromium, useBrowser } from './support.ts'

async function liveDemo() {
  const temp = tempFolder()
  const { child, output, result } = launch(
    process.execPath,
    ['--import', 'tsx', 'src/cli/main.ts', 'demo', '--console'],
    {
      env: { ...process.env, TMPDIR: temp },
    },
  )
  onTestFinished(() => void child.kill('SIGKILL'))
  await expect
    .poll(() => output.stdout || (child.exitCode !== null && output.stderr), { timeout: 50_000 })
    .toContain('#token=')
  const pids = childrenOf(child.pid)
  const leftovers = () => [
    ...pids.filter(isRunning),
    ...readdirSync(temp).filter((name) => name.startsWith('heatsink-')),
  ]
  return { child, result, leftovers, link: /http\S+/.exec(output.stdout)[0] }
}

test('the live demo leaves nothing behind when it is killed', async () => {
  const { child, leftovers } = await liveDemo()
  expect(leftovers()).not.toEqual([])
  child.kill('SIGKILL')
  await expect.poll(leftovers).toEqual([])
})

describe.runIf(hasChromium)('the live demo', () => {
  const open = useBrowser()

  test('lets its visitor defuse the sale, and cleans up on Ctrl-C', async () => {
    await buildConsole()
    const { child, result, leftovers, link } = await liveDemo()
    const page = await open(link)
    await page.press('Cache product:detail:42')
    await page.submit('Cache')
    const row = page.card('Hot keys').getByRole('row', { name: 'product:detail:42' })
    await page.sees('Cached', row)
    await page.sees(/^(9\d|100)[.\d]*%$/, row.locator('.meter'))
    child.kill('SIGINT')
    const { code, stderr } = await result
    expect([code, leftovers()]).toEqual([130, []])
    expect(stderr).not.toMatch(/error|"level"/i)
  }, 120_000)
})
