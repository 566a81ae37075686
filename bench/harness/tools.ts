import { existsSync, readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { findRedisServer } from '../../src/demo/servers/binary.ts'

/** One of the server's own tools, such as `cli`, and the environment that an unpacked package needs. */
export async function findRedisTool(name: string): Promise<{ program: string; env: NodeJS.ProcessEnv }> {
  const folder = dirname(await findRedisServer())
  const unpacked = join(folder, `usr/bin/redis-${name}`)
  if (existsSync(unpacked)) {
    const lib = join(folder, 'usr/lib')
    const libraries = existsSync(lib) ? [lib, ...readdirSync(lib).map((each) => join(lib, each))] : []
    const LD_LIBRARY_PATH = [...libraries, process.env.LD_LIBRARY_PATH].filter(Boolean).join(':')
    return { program: unpacked, env: { ...process.env, LD_LIBRARY_PATH } }
  }
  const program = ['redis', 'valkey'].map((maker) => join(folder, `${maker}-${name}`)).find(existsSync)
  if (!program) throw new Error(`There is no redis-${name} in ${folder}.`)
  return { program, env: process.env }
}
