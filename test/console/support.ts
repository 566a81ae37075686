import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { Redis } from 'ioredis'
import { type Browser, chromium, type Locator, type Page } from 'playwright-core'
import { build } from 'vite'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { noop } from '../../src/base/noop.ts'
import { attach } from '../../src/index.ts'
import { serve, TOKEN } from '../server/support.ts'
import { startRedis } from '../support/servers.ts'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome']
const executablePath =
  process.env.HEATSINK_CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find(existsSync)

export const hasChromium = executablePath !== undefined || process.env.HEATSINK_REQUIRE_CLIENTS === '1'

/** Without a folder, it goes where the server looks by default. */
export const buildConsole = (outDir?: string) =>
  build({ root: 'src/console', build: outDir ? { outDir } : {} })

/** One browser for a suite. `open` gives a page on which a script error or a breach of the CSP fails the test. */
export function useBrowser() {
  let browser: Browser
  beforeAll(async () => {
    if (!executablePath) throw new Error('Put chromium on PATH, or name it in HEATSINK_CHROMIUM.')
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
  })
  afterAll(() => browser?.close())
  return async function open(url: string) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } })
    page.setDefaultTimeout(20_000)
    const faults: string[] = []
    page.on('pageerror', (error) => faults.push(error.message))
    page.on('console', (message) => {
      const isRefusal = message.text().startsWith('Failed to load resource')
      if (message.type() === 'error' && !isRefusal) faults.push(message.text())
    })
    page.on('request', (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) faults.push(`asked for ${request.url()}`)
    })
    onTestFinished(async () => {
      await page.context().close()
      expect(faults).toEqual([])
    })
    await page.goto(url)
    return Object.assign(page, userOf(page))
  }
}

function userOf(page: Page) {
  const dialog = page.getByRole('dialog')
  const press = (name: string | RegExp, within: Page | Locator = page) =>
    within.getByRole('button', { name, exact: true }).first().click()
  return {
    dialog,
    press,
    card: (name: string) => page.getByRole('region', { name, exact: true }),
    follow: (name: string | RegExp) => page.getByRole('link', { name, exact: true }).first().click(),
    sees: (text: string | RegExp, within: Page | Locator = page) => within.getByText(text).first().waitFor(),
    /** Fills the open dialog's fields by their labels, and presses its button. */
    async submit(name: string, fields: Record<string, string> = {}) {
      for (const [label, value] of Object.entries(fields)) {
        const field = dialog.getByLabel(label, { exact: true }).last()
        if (await field.evaluate(({ tagName }) => tagName === 'SELECT')) await field.selectOption(value)
        else await field.fill(value)
      }
      await press(name, dialog)
    },
  }
}

/** A build of the console and a browser for a suite. The result starts a server for one test. */
export function useConsole() {
  const open = useBrowser()
  let consoleFolder: string
  beforeAll(async () => {
    consoleFolder = mkdtempSync(join(tmpdir(), 'heatsink-test-'))
    await buildConsole(consoleFolder)
  })
  afterAll(() => rmSync(consoleFolder, { recursive: true, force: true }))
  return async (options: Parameters<typeof serve>[0] = {}) => {
    const server = await serve({ consoleFolder, ...options })
    return {
      ...server,
      open: (path: string, token: string | null = TOKEN) =>
        open(server.url + path + (token ? `#token=${token}` : '')),
    }
  }
}

/** A registered Redis called `shop`, and an agent that keeps `keys` hot. */
export async function shopOn(server: Awaited<ReturnType<typeof serve>>, keys: string[] = []) {
  const redis = await startRedis()
  const client = new Redis(redis.url)
  await server.ok('POST', '/api/deployments', { name: 'shop', connection: { url: redis.url } })
  const sink = attach(client, { server: { url: server.url, token: TOKEN, service: 'storefront' } })
  for (const key of keys) await client.set(key, 'value')
  const load = setInterval(() => {
    for (const key of keys) for (let n = 0; n < 30; n++) client.get(key).catch(noop)
  }, 20)
  onTestFinished(async () => {
    clearInterval(load)
    await sink.close()
    client.disconnect()
    await server.stop()
    await redis.stop()
  })
  return { redis, client, sink }
}
