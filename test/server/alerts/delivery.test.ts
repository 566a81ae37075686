import { createHmac } from 'node:crypto'
import type { ServerResponse } from 'node:http'
import { expect, test } from 'vitest'
import { testNotice } from '../../../src/server/delivery/notice.ts'
import { enqueue } from '../../../src/server/delivery/outbox.ts'
import { onEachDatabase } from '../support.ts'
import { hot, receiver, stage } from './stage.ts'

const hmac = (key: string | Buffer, content: string) =>
  createHmac('sha256', key).update(content).digest('base64')
const status =
  (code: number, headers = {}) =>
  (response: ServerResponse) =>
    response.writeHead(code, headers).end('PRIVATE')

async function quick(...given: Parameters<typeof stage>) {
  const staged = await stage(...given)
  await staged.adjust({ sustain: '1s', recover: '1s' })
  return staged
}

onEachDatabase((storage) => {
  test('a refused message is retried with back-off, in order, by another server, under the same id', async () => {
    const { server, start, world, seconds, channel } = await quick({ storage: await storage() })
    const [dead, alive] = [await channel(), await channel()]
    dead.answer = status(503)
    world.keys = [hot('a', 25_000)]
    await seconds(5)
    world.keys = [hot('a', 25_000), hot('b', 25_000)]
    await seconds(25)
    expect(alive.news()).toEqual(['firing warning a', 'firing warning b'])
    expect(dead.requests.length).toBeOneOf([4, 5])
    const error = 'The receiver answered HTTP 503.'
    expect((await server.get('/api/channels'))[0]).toMatchObject({
      pending: 2,
      error,
      retryAt: expect.any(Number),
    })
    expect(await server.get(`/api/deliveries?channelId=${dead.id}`)).toMatchObject([
      { attempts: 0 },
      { error },
    ])

    await server.stop()
    const other = await start()
    dead.answer = dead.accept
    await seconds(35)
    expect(dead.news().slice(-2)).toEqual(['firing warning a', 'firing warning b'])
    expect(new Set(dead.requests.map(({ headers }) => headers['webhook-id'])).size).toBe(2)
    expect((await other.get('/api/channels'))[0]).toMatchObject({ pending: 0, error: null })
  })

  test('a storm of 1,000 keys is one chat message and one incident', async () => {
    const { server, world, seconds, channel } = await quick({ storage: await storage() })
    const [chat, hook] = [await channel({ kind: 'feishu' }), await channel()]
    world.keys = Array.from({ length: 1000 }, (_, at) => hot(`${'键'.repeat(at % 300)}:${at}`, 25_000 + at))
    await seconds(4)
    expect(chat.requests).toHaveLength(1)
    expect(chat.requests[0]?.text).toMatch(/Heatsink: 1000 firing.*25,999 accesses.*and 99\d more/)
    expect(Buffer.byteLength(chat.requests[0]?.text as string)).toBeLessThan(20_000)
    expect(new Set(hook.news()).size).toBe(1000)
    const [{ id, alertCount }, second] = await server.get('/api/incidents')
    expect([alertCount, second]).toEqual([1000, undefined])
    expect((await server.get(`/api/incidents/${id}`)).timeline.length).toBeLessThan(20)
  })

  test('what waits for a channel is bounded in number and in age', async () => {
    const { server, seconds, channel, clock } = await quick({ storage: await storage() })
    const dead = await channel()
    dead.answer = status(500)
    const notice = { ...testNotice('a', 'a', 0), channel: { id: dead.id, name: 'dead' } }
    await enqueue(server.core.db, new Array(10_005).fill(notice), clock.now())
    expect(await server.get('/api/channels')).toMatchObject([{ pending: 10_000, failed: 5 }])
    clock.jump(86_400_001)
    await seconds(3)
    expect(await server.get('/api/deliveries?limit=1')).toMatchObject([
      { state: 'failed', error: 'Not delivered within a day.' },
    ])
  })
})

test('each receiver gets its own format and signature, and a key stays text', async () => {
  const { world, seconds, channel } = await quick()
  const bytes = Buffer.from('twenty-four secret bytes')
  const hook = await channel({ secret: `whsec_${bytes.toString('base64')}` })
  const slack = await channel({ kind: 'slack' })
  const dingtalk = await channel({ kind: 'dingtalk', secret: 'SEC1' }, '/robot/send?access_token=t')
  const feishu = await channel({ kind: 'feishu', secret: 'S2' })
  const key = '<!channel> <at user_id="all"></at> ```*a* [b](c) &'
  world.keys = [hot(key, 25_000)]
  await seconds(4)

  const { headers, text, json } = hook.requests[0] as any
  expect(headers['webhook-signature']).toBe(
    `v1,${hmac(bytes, `${headers['webhook-id']}.${headers['webhook-timestamp']}.${text}`)}`,
  )
  expect(new URL(json.notices[0].url).searchParams.get('key')).toBe(key)

  const section = slack.requests[0]?.json.blocks[1].text
  expect(section).toMatchObject({ type: 'mrkdwn', verbatim: true })
  expect(section.text.split('```')).toEqual([
    expect.stringMatching(/^\*\[WARNING\] Firing\* <https:\/\/heatsink.example\/keys\?[^<>|]+\|Open>\n$/),
    expect.stringMatching(/^&lt;!channel&gt; [^<>]+ &amp; in prod\nHigh rate: 25,000 accesses\/s/),
    '',
  ])

  const query = Object.fromEntries(dingtalk.requests[0]?.url.searchParams ?? [])
  expect(query).toEqual({
    access_token: 't',
    timestamp: expect.stringMatching(/^\d{13}$/),
    sign: hmac('SEC1', `${query.timestamp}\nSEC1`),
  })
  expect(dingtalk.requests[0]?.json).toEqual({
    msgtype: 'text',
    text: { content: expect.stringContaining(key) },
    at: { isAtAll: false },
  })

  const post = feishu.requests[0]?.json
  expect(post).toMatchObject({
    msg_type: 'post',
    timestamp: expect.stringMatching(/^\d{10}$/),
    sign: hmac(`${post.timestamp}\nS2`, ''),
  })
  expect(feishu.requests[0]?.text).not.toContain('<')
})

test('Alertmanager is told again each minute, and every label set that it was given ends', async () => {
  const { world, seconds, channel, clock } = await quick()
  const manager = await channel({ kind: 'alertmanager', secret: 'token' }, '/prefix/')
  const active = () => {
    const latest = new Map(
      manager.requests.flatMap(({ json }) => json.map((one: any) => [JSON.stringify(one.labels), one])),
    )
    return [...latest.values()]
      .filter(({ endsAt }: any) => Date.parse(endsAt) > clock.now())
      .map(({ labels }: any) => labels)
  }
  world.keys = [hot('a', 25_000)]
  await seconds(4)
  const labels = { alertname: 'HeatsinkKey', deployment: 'prod', key: 'a', severity: 'warning' }
  expect(active()).toEqual([labels])
  expect(manager.requests[0]).toMatchObject({
    url: { pathname: '/prefix/api/v2/alerts' },
    headers: { authorization: 'Bearer token' },
  })
  world.keys = [hot('a', 26_000, { node: 'redis:2' })]
  await seconds(128)
  expect([manager.requests.length, active()]).toEqual([3, [labels]])
  world.keys = [hot('a', 60_000)]
  await seconds(4)
  expect(active()).toEqual([{ ...labels, severity: 'critical' }])
  world.keys = []
  await seconds(4)
  expect(active()).toEqual([])
})

test('a receiver that hangs times out, and holds up no other', async () => {
  const { server, world, clock, channel } = await quick()
  const [hanging, alive] = [await channel(), await channel()]
  hanging.answer = () => {}
  world.keys = [hot('a', 25_000)]
  const soon = (look: () => unknown) =>
    expect.poll(() => {
      clock.advance(250)
      return look()
    })
  await soon(() => alive.requests.length + hanging.requests.length).toBeGreaterThan(1)
  await soon(async () => (await server.get('/api/channels')).map(({ error }: any) => error)).toEqual([
    'No answer within 10 s.',
    null,
  ])
})

test('a message that the receiver cannot read is given up, and Retry-After is kept to', async () => {
  const { server, world, seconds, channel } = await quick()
  const [picky, busy] = [await channel(), await channel()]
  picky.answer = status(400)
  busy.answer = status(429, { 'retry-after': '120' })
  world.keys = [hot('a', 25_000)]
  await seconds(40)
  expect([picky.requests.length, busy.requests.length]).toEqual([5, 1])
  expect(await server.get('/api/channels')).toMatchObject([{ pending: 0, failed: 1 }, { pending: 1 }])
})

test('a test message reports each kind of failure, and nothing private comes back out', async () => {
  const { server } = await stage()
  const [mock, elsewhere] = [await receiver(), await receiver()]
  const url = `${mock.url.replace('//', '//user:PRIVATE%40@')}/PRIVATE?token=PRIVATE`
  const shown: unknown[] = []
  const attempt = async (kind: string, answer: typeof mock.answer) => {
    const channel = await server.ok('POST', '/api/channels', {
      name: `c${shown.length}`,
      kind,
      url,
      secret: 'PRIVATE',
    })
    mock.answer = answer
    const { body, status } = await server.call('POST', `/api/channels/${channel.id}/test`)
    shown.push(channel, body)
    return body.message ?? status
  }
  const says = (body: object) => (response: ServerResponse) => response.end(JSON.stringify(body))
  expect(await attempt('webhook', mock.accept)).toBe(204)
  expect(mock.requests[0]?.headers.authorization).toBe(`Basic ${btoa('user:PRIVATE@')}`)
  expect(await attempt('webhook', status(307, { location: elsewhere.url }))).toMatch(
    /Redirects are not followed/,
  )
  expect(await attempt('webhook', (response) => response.destroy())).toMatch(/^Cannot reach the receiver/)
  expect(await attempt('dingtalk', says({ errcode: 310000, errmsg: 'PRIVATE' }))).toMatch(
    /310000: check the secret/,
  )
  expect(await attempt('dingtalk', status(200))).toMatch(/not a bot's/)
  expect(await attempt('feishu', says({ code: 19021, msg: 'PRIVATE' }))).toMatch(/19021: check the secret/)
  expect(await attempt('feishu', says({ StatusCode: 0 }))).toBe(204)

  const [{ id }] = await server.get('/api/channels')
  expect((await server.call('PUT', `/api/channels/${id}`, { url: elsewhere.url })).body.message).toMatch(
    /give it again/,
  )
  expect(await server.ok('PUT', `/api/channels/${id}`, { name: 'renamed' })).toMatchObject({
    hasSecret: true,
  })
  const bad = await server.call('POST', '/api/channels', { name: 'x', kind: 'slack', url: 'file:///PRIVATE' })
  expect(bad.status).toBe(400)
  shown.push(bad.body, await server.get('/api/channels'), await server.get('/api/audit'))
  expect(JSON.stringify(shown)).not.toContain('PRIVATE')
  expect(elsewhere.requests).toEqual([])
})
