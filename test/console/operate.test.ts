import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { until } from '../support/until.ts'
import { hasChromium, shopOn, useConsole } from './support.ts'

describe.runIf(hasChromium)('an operator in the console', () => {
  const start = useConsole()

  test('takes each action on a hot key, sees why it applies, and undoes it', async () => {
    const server = await start()
    const { client } = await shopOn(server, ['product:42'])
    const page = await server.open('/keys?key=product:42')
    await page.sees('storefront', page.card('Callers'))
    const why = page.card('What applies, and why')
    for (const [action, fields, consequence, setting] of [
      ['Cache', { 'Oldest answer': '2s' }, 'up to 1s old', 'maxStale: 2s'],
      ['Copy', { Copies: '2' }, 'copies on other nodes', 'copies: 2'],
      ['Limit', { 'Calls a second': '50' }, 'fail with RATE_LIMITED', 'limit.perSecond: 50'],
      [
        'Degrade',
        { 'Reads with no other answer': 'text', Fallback: 'sold out' },
        'fails with DEGRADED',
        'degraded: true',
      ],
    ] as const) {
      await page.press(`${action}…`)
      await page.sees(consequence, page.dialog)
      await page.submit(action, fields)
      await page.sees(setting, why)
      if (action === 'Degrade') await expect.poll(() => client.get('product:42')).toBe('sold out')
      await page.press(`Undo ${action.toLowerCase()} on product:42`)
      await page.sees('no rule applies', why)
    }
    await expect.poll(() => client.get('product:42')).toBe('value')
  })

  test('sees that refused calls fail and are not absorbed, and can undo at once', async () => {
    const server = await start()
    await shopOn(server, ['product:42', ''])
    const page = await server.open('/')
    const empty = page.card('Hot keys').getByRole('row').filter({ hasText: '""' })
    await empty.waitFor()
    expect(await empty.locator('a, button').count()).toBe(0)

    await page.follow('product:42')
    await page.press('Degrade…')
    await page.submit('Degrade')
    await page.sees(/Degrade is on until.*reads fail with DEGRADED/)
    await page.sees('Calls are failing.')
    const live = async () => (await server.get('/api/key?key=product:42')).live
    await until(async () => {
      const { failedPerSec, readsPerSec } = await live()
      return failedPerSec > 0.9 * readsPerSec
    })
    expect((await live()).absorbed).toBeLessThan(0.1)

    await page.follow('Overview')
    await page.sees('Calls are failing.')
    await page.press('Undo degrade on product:42')
    await page.sees('Degrade is undone.')
    expect(await page.getByText('Degrade is on until').count()).toBe(0)
  })

  test('edits the policy through a mistake and a conflict, and rolls it back', async () => {
    const server = await start()
    await shopOn(server)
    const page = await server.open('/policy')
    const editor = page.getByRole('textbox', { name: 'Policy' })
    await editor.fill('rules:\n  - match: "a:*"\n    maxStal: 1s\n')
    await page.sees('did you mean "maxStale"')
    await page.press('Line 3')
    await page.keyboard.type('    maxStale: 1s')
    await page.sees(/^Valid$/)

    const theirs = 'rules:\n  - match: "b:*"\n    exact: true\n'
    await server.ok('PUT', '/api/policy', { text: theirs, baseVersion: 0 })
    await page.reload()
    await page.sees('applied version 1 while you were editing')
    expect(await page.getByRole('button', { name: 'Review and apply…' }).isDisabled()).toBe(true)
    await page.press('Continue with my text')
    await page.follow('Templates')
    await page.press('Add to the editor', page.card('Dictionaries'))
    await page.press('Review and apply…')
    await page.sees(/^-\s+exact: true/, page.dialog)
    await page.submit('Apply', { 'What changed, and why': 'Cache a' })
    await page.sees('1 of 1 agent on version 2')
    expect((await server.get('/api/policy')).text).toMatch(/"a:\*"\n {4}maxStale: 1s\n {2}- match: "dict:\*"/)

    await page.follow('History')
    await page.follow('Version 1')
    await page.press('Roll back to this…')
    await page.submit('Roll back')
    await page.sees('Version 3 is applied')
    expect((await server.get('/api/policy')).text).toBe(theirs)
  })

  test('plans a campaign, learns that a key is missing, and calls it off', async () => {
    const server = await start()
    const { client } = await shopOn(server)
    await client.set('sale:1', 'offer')
    const page = await server.open('/campaigns')
    await page.press('New campaign…')
    await page.submit('Show the plan', {
      Name: 'Spring',
      Keys: 'sale:1\nsale:2',
      'Expected peak': '50000',
      'Oldest answer': '1s',
    })
    await page.sees('Limit on each key', page.dialog)
    expect(await server.get('/api/campaigns')).toEqual([])
    await page.submit('Create')
    await page.sees('Not ready', page.card('Readiness'))
    await page.sees('Missing', page.getByRole('row', { name: 'sale:2' }))
    const [{ id }] = await server.get('/api/campaigns')
    await page.sees(`--campaign ${id}`, page.card('Rehearse it'))
    await page.press('Call off…')
    await page.submit('Call it off')
    await page.sees('Cancelled')
  })

  test('scans for big keys, and asks doctor', async () => {
    const server = await start()
    const { client } = await shopOn(server)
    await client.sadd(
      'followers:1',
      Array.from({ length: 20_000 }, (_, n) => `user:${n}`),
    )
    const page = await server.open('/doctor')
    await page.press('Examine now…')
    await page.submit('Examine')
    await page.sees('followers:1', page.card('Findings'))
    await page.follow('Big keys')
    await page.press('Scan now…')
    await page.submit('Scan')
    await page.card('Where the memory is').getByRole('link', { name: 'followers:1,' }).click()
    await page.sees('20,000', page.card('Details'))
  })

  test('sets up an alert, is told of it, silences it and writes up the incident', async () => {
    let notices = 0
    const receiver = createServer((_, response) => response.end(String(++notices))).listen(0, '127.0.0.1')
    await once(receiver, 'listening')
    onTestFinished(() => void receiver.close())
    const server = await start()
    await shopOn(server, ['product:42'])
    const page = await server.open('/alerts')
    await page.follow('See the channels')
    await page.press('New channel…')
    await page.submit('Save', {
      Name: 'pager',
      URL: `http://127.0.0.1:${(receiver.address() as any).port}/hook`,
    })
    await page.press('Test pager')
    await page.sees('took the test message')

    await page.follow('Conditions')
    await page.press('New condition…')
    await page.submit('Save', { Name: 'Busy', Figure: 'readsPerSec', 'Is over': '20', 'Must hold for': '1s' })
    await page.sees('reads a second over 20')
    await expect.poll(() => notices).toBeGreaterThan(1)
    const { conditions } = await server.get('/api/alert-settings')
    await page.press('Edit Surge')
    await page.submit('Save')
    await page.dialog.waitFor({ state: 'detached' })
    expect((await server.get('/api/alert-settings')).conditions).toEqual(conditions)

    await page.follow(/^Alerts/)
    await page.press('Silence…')
    await page.submit('Silence', { Reason: 'load test' })
    await page.sees(/^Silenced$/, page.card('Firing'))
    await page.follow('Incident')
    await page.getByLabel('Note').fill('The banner went live')
    await page.press('Add note')
    await page.sees('The banner went live', page.locator('.timeline'))
    const download = page.waitForEvent('download')
    await page.follow('Export postmortem')
    expect(readFileSync(await (await download).path(), 'utf8')).toContain('The banner went live')

    await server.ok('POST', '/api/actions', { kind: 'cache', key: 'product:42', maxStale: '1s' })
    await page.press('Save as template…')
    await page.submit('Save', { Name: 'Banner' })
    await page.sees('maxStale', page.card('Banner'))
    await page.follow('Incidents')
    await page.getByRole('searchbox').fill('nothing like it')
    await page.sees('No incident matches')
    await page.getByRole('searchbox').fill('banner')
    await page.getByRole('link', { name: 'product:42' }).waitFor()
  })
})
