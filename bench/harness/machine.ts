import { readFileSync } from 'node:fs'
import os from 'node:os'
import type { Bench } from './context.ts'
import { renderReport } from './report.ts'

function versionIn(folder: string): string {
  return JSON.parse(readFileSync(new URL(`../../${folder}/package.json`, import.meta.url), 'utf8')).version
}

export async function describeMachine(bench: Bench): Promise<string> {
  const { nodes } = await bench.redis()
  const info = String(await nodes[0]?.call('INFO', 'server'))
  const valkey = /valkey_version:(\S+)/.exec(info)?.[1]
  const model = os.cpus()[0]?.model ?? 'unknown'
  const parts = {
    CPU: `${os.availableParallelism()} ${os.arch()} cores${model === 'unknown' ? '' : `, ${model}`}`,
    Memory: `${Math.round(os.totalmem() / 2 ** 30)} GiB`,
    System: os.type(),
    Node: process.versions.node,
    Server: valkey ? `Valkey ${valkey}` : `Redis ${/redis_version:(\S+)/.exec(info)?.[1]}`,
    Heatsink: versionIn('.'),
    ioredis: versionIn('node_modules/ioredis'),
    'node-redis': versionIn('node_modules/redis'),
    'layered-loader': versionIn('node_modules/layered-loader'),
  }
  const method = [
    'Clients, load and servers share one machine and talk over loopback. Each contender has its own process.',
    'Values are 1 KB and there are 64 concurrent callers unless stated. Contenders take turns, and tables give',
    'the median round. Every reply is checked during warm-up, and a sample of them while timing. Commands are',
    'counted by the server, so a few a second are the upkeep of idle contenders.',
    'Heatsink has default settings and is attached to plain ioredis unless',
    'stated. node-redis runs without its command timeout and cache statistics. layered-loader has a 1 s memory',
    'tier over autopipelined ioredis.',
    ...(bench.quick ? ['**This is a --quick run, too noisy to publish.**'] : []),
  ].join(' ')
  const rows = Object.entries(parts).map(([part, value]) => ({ Part: part, 'Measured on': value }))
  return `## Set-up\n\n${renderReport({ method, rows })}`
}
