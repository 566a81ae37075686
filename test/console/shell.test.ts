import { describe, expect, onTestFinished, test } from 'vitest'
import { serve, TOKEN } from '../server/support.ts'
import { tempFolder } from '../support/folders.ts'
import { startRedis } from '../support/servers.ts'
import { hasChromium, shopOn, useConsole } from './support.ts'

const PAGE = { accept: 'text/html' }

test('serves one page for every link, and nothing else in its place', async () => {
  const { call } = await serve({ consoleFolder: tempFolder({ 'index.html': 'page', 'assets/a.css': 'a{}' }) })
  for (const path of ['/', '/incidents/1', '/keys?key=a.js']) {
    const { body, headers } = await call('GET', path, undefined, PAGE)
    expect([body, headers.get('cache-control')]).toEqual(['page', 'no-cache'])
  }
  expect((await call('GET', '/assets/a.css')).headers.get('cache-control')).toContain('immutable')
  for (const path of ['/api/none', '/assets/gone.js'])
    expect((await call('GET', path, undefined, PAGE)).status).toBe(404)
  expect((await call('GET', '/healthz')).status).toBe(404)
})

test('says how to build a console that is missing', async () => {
  const { call } = await serve({ consoleFolder: tempFolder() })
  expect(await call('GET', '/')).toMatchObject({
    status: 503,
    body: { message: expect.stringContaining('npm run build') },
  })
})

describe.runIf(hasChromium)('the console', () => {
  const start = useConsole()

  test('signs in at a link, keeps no token, and asks again once the token is revoked', async () => {
    const server = await start()
    const admin = await server.open('/tokens')
    await admin.press('New token…')
    expect(admin.url()).toBe(`${server.url}/tokens`)
    expect(
      await admin.evaluate('JSON.stringify([localStorage, sessionStorage, document.cookie])'),
    ).not.toContain(TOKEN)
    await admin.submit('Create', { Name: 'ann', Role: 'operator' })
    const token = await admin.dialog.locator('pre').innerText()
    await admin.press('Close')

    const ann = await server.open('/audit', null)
    await ann.getByLabel('Token').fill('wrong')
    await ann.press('Sign in')
    await ann.sees('unknown or revoked')
    await ann.getByLabel('Token').fill(token)
    await ann.keyboard.press('Enter')
    await ann.sees('made the operator token ann')

    await admin.press('Revoke ann')
    await admin.submit('Revoke')
    await ann.sees('Your session has ended')
    await admin.press('Sign out')
    await admin.getByLabel('Token').waitFor()
  })

  test('leads from nothing to a watched Redis by keyboard, and shows unknown as unknown', async () => {
    const redis = await startRedis()
    onTestFinished(() => redis.stop())
    const page = await (await start()).open('/')
    await page.sees('Nothing is being watched yet')
    const focused = () => page.evaluate('document.activeElement.textContent')
    await page.keyboard.press('Tab')
    expect(await focused()).toBe('Skip to content')
    for (const key of ['Enter', 'Tab', 'Enter']) await page.keyboard.press(key)
    await page.dialog.waitFor()
    await page.keyboard.press('Escape')
    await page.dialog.waitFor({ state: 'detached' })
    expect(await focused()).toBe('Register a Redis…')

    await page.keyboard.press('Enter')
    await page.submit('Connect and save', { URL: 'http://wrong', Name: 'shop' })
    await page.dialog.getByRole('alert').waitFor()
    await page.submit('Connect and save', { URL: redis.url })
    await page.sees(`127.0.0.1:${redis.port}`, page.card('Nodes'))
    expect(page.url()).toContain('?deployment=shop')
    expect((await page.locator('.stat .value').allInnerTexts()).slice(0, 5)).toEqual(Array(5).fill('–'))
  })

  test('says that the server is gone, keeps what it had, and recovers', async () => {
    const storage = { data: tempFolder() }
    const server = await start({ storage })
    await server.ok('POST', '/api/tokens', { name: 'ann', role: 'viewer' })
    const page = await server.open('/audit')
    await page.sees('made the viewer token ann')
    await server.stop()
    await page.sees('What you see is from')
    await page.sees('Not updated since')
    await page.sees('made the viewer token ann')
    await start({ storage, listen: { host: '127.0.0.1', port: Number(new URL(server.url).port) } })
    await page.sees(/^Live$/)
    await page.getByText('Not updated since').waitFor({ state: 'detached' })
  })

  test('shows a viewer every page on a phone, with odd names as text and no way to change anything', async () => {
    const server = await start()
    const key = `<b>sale</b>&a=1#\n${'long'.repeat(200)}`
    await shopOn(server, [key])
    await server.ok('POST', '/api/actions', { kind: 'cache', key, maxStale: '1s' })
    const { token } = await server.ok('POST', '/api/tokens', { name: 'vic', role: 'viewer' })
    const page = await server.open('/', token)
    await page.setViewportSize({ width: 375, height: 700 })
    const check = async () => {
      await page.locator('main h1').waitFor()
      await expect.poll(() => page.locator('.loading').count()).toBe(0)
      const buttons = await page.locator('main button:not(th button)').allInnerTexts()
      expect(
        buttons.filter((text) => !/^(Copy|Look up a key|\d+ problems?)$/.test(text)),
        page.url(),
      ).toEqual([])
      expect(await page.evaluate('document.documentElement.scrollWidth'), page.url()).toBe(375)
      expect(await page.locator('main b, main [role=alert]').count(), page.url()).toBe(0)
    }
    const link = page.card('Hot keys').getByRole('link', { name: '<b>sale</b>&a=1#\\x0along' })
    await link.waitFor()
    await check()
    await link.click()
    await page.sees('storefront', page.card('Callers'))
    expect(new URL(page.url()).searchParams.get('key')).toBe(key)
    await check()

    await page.press('Menu')
    await page.follow('Doctor')
    await check()
    const tabs = [
      'policy/history',
      'policy/actions',
      'policy/templates',
      'alerts/conditions',
      'alerts/silences',
      'alerts/channels',
    ]
    const pages = [
      'keys',
      'big-keys',
      'alerts',
      'incidents',
      'policy',
      'campaigns',
      'agents',
      'deployments',
      'tokens',
      'audit',
    ]
    for (const path of [...pages, ...tabs, 'incidents/none', 'nowhere', 'doctor?deployment=none']) {
      await page.goto(`${server.url}/${path}`)
      await check()
    }
  })

  test('follows the system theme until one is chosen, and remembers that', async () => {
    const page = await (await start()).open('/audit')
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor')
    const light = await background()
    await page.emulateMedia({ colorScheme: 'dark' })
    expect(await background()).not.toBe(light)
    await page.getByLabel('Theme').selectOption('light')
    await page.reload()
    expect(await background()).toBe(light)
  })
})
