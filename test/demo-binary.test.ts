import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { findRedisServer } from '../src/demo/servers/binary.ts'
import { tempFolder } from './support/folders.ts'

const script = (body = '') => `#!/bin/sh\necho "\${0##*/} $*" >> "$HOME/calls"\n${body}\n`

/** A machine that has only these programs on its PATH. */
function machine(programs, env = {}) {
  const home = tempFolder(programs)
  return {
    home,
    find: () => findRedisServer({ env: { PATH: home, HOME: home, XDG_CACHE_HOME: home, ...env } }),
    calls: () => readFileSync(join(home, 'calls'), 'utf8').trim().split('\n'),
  }
}

test.each([
  ['redis-server', { 'redis-server': '', 'valkey-server': '' }, {}],
  ['valkey-server', { 'valkey-server': '', 'redis-server/a-folder': '' }, {}],
  ['other', { 'redis-server': '', other: '' }, { HEATSINK_REDIS_SERVER: 'other' }],
])('picks %s', async (name, programs, env) => {
  const { home, find } = machine(programs, env)
  expect(await find()).toBe(join(home, name))
})

test('does not fall back when the chosen program is missing', async () => {
  const { find } = machine({ 'redis-server': '' }, { HEATSINK_REDIS_SERVER: './missing' })
  await expect(find()).rejects.toThrow('HEATSINK_REDIS_SERVER is "./missing"')
})

test('says in one line what to install', async () => {
  await expect(machine({}).find()).rejects.toThrow(/^.*Install Redis or Valkey.*$/)
})

test('asks Homebrew to install, and starts no service', async () => {
  const { find, calls } = machine({ brew: script('echo /opt/redis') })
  expect(await find()).toBe('/opt/redis/bin/redis-server')
  expect(calls()).toEqual(['brew install redis', 'brew --prefix redis'])
})

test('only downloads with apt, retries with private lists, and cleans up when that fails', async () => {
  const refuse = 'case "$*" in *install*) echo "E: no such package" >&2; exit 100; esac'
  const { home, find, calls } = machine({ 'apt-get': script(refuse), 'dpkg-deb': script() })
  await expect(find()).rejects.toThrow(/^.*\(E: no such package\)\. Install Redis.*$/)
  expect(calls()).toEqual([
    expect.stringContaining('install --download-only'),
    expect.stringMatching(/State::Lists=.* update$/),
    expect.stringMatching(/State::Lists=.* install --download-only/),
  ])
  expect(readdirSync(join(home, 'heatsink'))).toEqual([])
})
