import { Redis } from 'ioredis'
import { expect, onTestFinished } from 'vitest'
import { attach } from '../../../src/index.ts'
import { heatsink } from '../../scan/support.ts'
import { connect } from '../../support/attached.ts'
import { type serve, TOKEN } from '../support.ts'

type Served = Awaited<ReturnType<typeof serve>>

export const SOON = { timeout: 10_000, interval: 20 }

/** A real attached client that the server lists as an agent. */
export async function agentOf(server: Served, redisServer, service: string, policy = {}) {
  const redis = await connect(Redis, redisServer)
  const count = () => server.parts.fleet.agents().length
  const before = count()
  const sink = attach(redis, { ...policy, server: { url: server.url, token: TOKEN, service } })
  sink.on('warning', () => {})
  onTestFinished(() => sink.close())
  await expect.poll(count, SOON).toBe(before + 1)
  return { redis, sink }
}

/** Resolves once every agent has confirmed what it is to have now. */
export function applied({ parts: { fleet, governance } }: Served) {
  return expect.poll(() => fleet.agents().every((agent) => governance.isAppliedBy(agent)), SOON).toBe(true)
}

export async function applyPolicy(server: Served, text: string) {
  const { version } = await server.get('/api/policy')
  return server.ok('PUT', '/api/policy', { text, baseVersion: version })
}

export const cliFor =
  (server: Served) =>
  (args: string[], env = {}) =>
    heatsink(args, { HEATSINK_SERVER: server.url, HEATSINK_TOKEN: TOKEN, ...env })

export const rule = (fields: string) => `rules:\n  - { match: "product:*", ${fields} }\n`
