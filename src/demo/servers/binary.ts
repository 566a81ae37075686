import { execFile } from 'node:child_process'
import { accessSync, constants, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { DemoError } from '../error.ts'
import { unpackFromApt } from './apt.ts'

export interface FindOptions {
  env?: NodeJS.ProcessEnv
  /** Told before a download starts, because that takes a while. */
  onInstall?: (message: string) => void
  signal?: AbortSignal
}

const INSTALL_TIMEOUT_MS = 600_000
const REMEDY = 'Install Redis or Valkey so that redis-server or valkey-server is on PATH.'

/** The path of a Redis server program. Gets one if it has to, and never starts a system service. */
export async function findRedisServer(options: FindOptions = {}): Promise<string> {
  const { env = process.env, onInstall, signal } = options
  const chosen = env.HEATSINK_REDIS_SERVER
  if (chosen) {
    const path = chosen.includes('/') ? resolve(chosen) : onPath(chosen, env)
    if (path && isProgram(path)) return path
    throw new DemoError(`HEATSINK_REDIS_SERVER is "${chosen}", which is not a program.`)
  }

  const installed = onPath('redis-server', env) ?? onPath('valkey-server', env)
  if (installed) return installed

  const folder = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'heatsink', `redis-${process.arch}`)
  const unpacked = join(folder, 'redis-server')
  if (isProgram(unpacked)) return unpacked

  const run = async (program: string, args: string[]): Promise<string> =>
    (await promisify(execFile)(program, args, { env, signal, timeout: INSTALL_TIMEOUT_MS })).stdout

  try {
    if (onPath('apt-get', env) && onPath('dpkg-deb', env)) {
      onInstall?.(`No Redis on PATH. Unpacking the system's package into ${folder}`)
      await unpackFromApt(folder, run)
      return unpacked
    }
    if (onPath('brew', env)) {
      // Homebrew starts nothing until `brew services start`.
      onInstall?.('No Redis on PATH. Running: brew install redis')
      await run('brew', ['install', 'redis'])
      return join((await run('brew', ['--prefix', 'redis'])).trim(), 'bin', 'redis-server')
    }
  } catch (error) {
    const reason = (error as Error).message.trim().split('\n').at(-1)
    throw new DemoError(`The package manager could not get Redis (${reason}). ${REMEDY}`)
  }
  throw new DemoError(`No Redis server was found. ${REMEDY}`)
}

function onPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean)
  return folders.map((folder) => resolve(folder, name)).find(isProgram)
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}
