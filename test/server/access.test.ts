import { expect, test } from 'vitest'
import { apiAt, onEachDatabase, serve, serverTime, TOKEN } from './support.ts'

async function signIn(url: string, token: string) {
  const { call } = apiAt(url, null)
  const setCookie = (await call('POST', '/api/session', { token })).headers.get('set-cookie') as string
  return { call, setCookie, cookie: setCookie.split(';')[0] }
}

onEachDatabase((storage) => {
  test('a generated admin token is shown once, and only its hash is kept', async () => {
    const options = { storage: await storage(), adminToken: undefined }
    const first = await serve(options)
    const token = first.generatedToken as string
    expect(JSON.stringify(await first.core.db.selectFrom('tokens').selectAll().execute())).not.toContain(
      token,
    )
    await first.stop()
    const second = await serve(options)
    expect(second.generatedToken).toBeUndefined()
    expect(await apiAt(second.url, token).get('/api/session')).toEqual({ name: 'admin', role: 'admin' })
    expect((await second.call('GET', '/api/session')).status).toBe(401)
  })

  test('revoking a token ends its sessions, on every server, and is audited', async () => {
    const options = { storage: await storage() }
    const [one, other] = [await serve(options), await serve(options)]
    const made = await one.ok('POST', '/api/tokens', { name: 'on-call', role: 'operator' })
    expect((await one.call('POST', '/api/tokens', { name: 'On-Call', role: 'viewer' })).status).toBe(409)
    const { cookie } = await signIn(one.url, made.token)
    const status = async () =>
      (await apiAt(other.url, null).call('GET', '/api/session', undefined, { cookie })).status
    await expect.poll(status).toBe(200)
    await one.ok('DELETE', `/api/tokens/${made.id}`)
    await expect.poll(status).toBe(401)
    const [revoked] = await other.get('/api/audit?limit=1')
    expect(revoked).toMatchObject({ actor: 'admin', summary: 'revoked the token on-call' })
    expect(await other.get(`/api/audit?before=${revoked.id}`)).toMatchObject([{ action: 'token.create' }])
  })
})

test('every operation is closed to strangers and to lesser roles', async () => {
  const server = await serve()
  const holds = { agent: ['agent'], viewer: ['viewer'], operator: ['viewer', 'operator'] }
  const open = server.core.api.routes.filter(({ role }) => role === 'anyone').map(({ path }) => path)
  expect(open.sort()).toEqual(['/api/openapi.json', '/api/session', '/health', '/ready'])
  for (const [role, held] of Object.entries(holds)) {
    const { token } = await server.ok('POST', '/api/tokens', { name: role, role })
    for (const route of server.core.api.routes.filter(({ role }) => role !== 'anyone')) {
      const status = async (token: string | null) =>
        (await apiAt(server.url, token).call(route.method, route.path)).status
      expect(await status(null), route.path).toBe(401)
      if (!held.includes(route.role)) expect(await status(token), route.path).toBe(403)
    }
  }
})

test('a session changes nothing without the header that other sites cannot set, and expires', async () => {
  const { clock } = serverTime()
  const server = await serve({ clock })
  const { call, cookie, setCookie } = await signIn(server.url, TOKEN)
  expect(setCookie).toMatch(/HttpOnly; SameSite=Strict/)
  const body = { name: 'grafana', role: 'viewer' }
  expect((await call('POST', '/api/tokens', body, { cookie })).status).toBe(403)
  expect((await call('POST', '/api/tokens', body, { cookie, 'x-heatsink-console': '1' })).status).toBe(200)
  clock.jump(13 * 3_600_000)
  expect((await call('GET', '/api/session', undefined, { cookie })).status).toBe(401)
})

test('bad requests are refused with their cause', async () => {
  const { call } = await serve()
  const refusal = async (body: unknown, headers = {}) =>
    (await call('POST', '/api/tokens', body, headers)).body
  expect((await refusal({ name: 'a', role: 'root' })).message).toMatch(/^role: .*"viewer"/)
  expect((await refusal({ name: 'a\0', role: 'viewer' })).message).toMatch(/^name: has a NUL/)
  expect((await refusal({}, { 'content-type': 'text/plain' })).message).toMatch(/Send JSON/)
  expect((await call('POST', '/api/session', { token: 'x'.repeat(5000) })).body.code).toBe('TOO_LARGE')
})

test('the OpenAPI description has every operation', async () => {
  const { get, core } = await serve()
  const { paths } = await get('/api/openapi.json')
  const operations = Object.values(paths).flatMap((methods: any) => Object.values(methods)) as any[]
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(core.api.routes.length)
  expect(paths['/api/tokens/{id}'].delete.parameters).toMatchObject([
    { name: 'id', in: 'path', required: true },
  ])
})
