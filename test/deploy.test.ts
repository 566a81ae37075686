import { randomBytes } from 'node:crypto'
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { basename, join } from 'node:path'
import { Redis } from 'ioredis'
import { expect, it, onTestFinished } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { freePort } from '../src/demo/servers/ports.ts'
import { apiAt } from './server/support.ts'
import { tempFolder } from './support/folders.ts'
import { hasPostgres, startPostgres } from './support/postgres.ts'
import { launch } from './support/processes.ts'
import { startRedis } from './support/servers.ts'
import { until } from './support/until.ts'

type Files = Record<string, string>
type Probe = { httpGet: { path: string; port: string } }

interface Container {
  name: string
  args: string[]
  env: { name: string; value: string }[]
  ports: { name: string; containerPort: number }[]
  volumeMounts: { name: string; mountPath: string; subPath?: string }[]
  startupProbe: Probe
  livenessProbe: Probe
  readinessProbe: Probe
}

interface Pod {
  containers: Container[]
  initContainers?: Container[]
  volumes: { name: string; secret?: { secretName: string }; configMap?: { name: string } }[]
}

const read = (path: string) => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8')
const manifest = (name: string) =>
  Object.fromEntries(
    parseAllDocuments(read(`deploy/kubernetes/${name}.yaml`)).map((each) => [each.get('kind'), each.toJS()]),
  )
const [servers, sidecar] = [manifest('server'), manifest('sidecar')]

/** The Secret that the manual's `kubectl` command makes of these files, each with an editor's line end. */
function secretOf(name: string | undefined, files: Files): Files {
  const command = new RegExp(`kubectl create secret generic ${name} (.*)`).exec(read('docs/deployment.md'))
  const keys = Array.from(command?.[1]?.matchAll(/--from-file=(\S+)/g) ?? [], ([, key]) => key as string)
  expect(keys).toEqual(Object.keys(files))
  return Object.fromEntries(keys.map((key) => [key, `${files[key]}\n`]))
}

/** Writes a volume as the kubelet does: each file is a link through `..data`, which is swapped in one step. */
function project(folder: string, files: Files) {
  mkdirSync(folder, { recursive: true })
  const [data, next, version] = [join(folder, '..data'), join(folder, '..next'), mkdtempSync(`${folder}/..v`)]
  const old = existsSync(data) && readlinkSync(data)
  for (const [name, text] of Object.entries(files)) writeFileSync(join(version, name), text)
  symlinkSync(basename(version), next)
  renameSync(next, data)
  if (old) rmSync(join(folder, old), { recursive: true })
  else for (const name of Object.keys(files)) symlinkSync(join('..data', name), join(folder, name))
}

/** Runs a pod's Heatsink container. Only its addresses and the root of its mounts are changed. */
async function run(pod: Pod, secrets: Files, hosts: Files = {}) {
  const container = [...(pod.initContainers ?? []), ...pod.containers].find(
    ({ name }) => name === 'heatsink',
  ) as Container
  const root = tempFolder()
  const local = new Map(Object.entries(hosts))
  for (const [address] of container.args.join(' ').matchAll(/(0\.0\.0\.0|127\.0\.0\.1):\d+/g))
    local.set(address, `127.0.0.1:${await freePort()}`)
  for (const { name, mountPath, subPath } of container.volumeMounts) {
    expect(subPath).toBeUndefined()
    const { secret, configMap } = pod.volumes.find((volume) => volume.name === name) ?? {}
    if (!secret) expect(configMap?.name).toBe(sidecar.ConfigMap.metadata.name)
    project(root + mountPath, secret ? secretOf(secret.secretName, secrets) : sidecar.ConfigMap.data)
    local.set(mountPath, root + mountPath)
  }
  const localised = (text: string) => {
    const here = [...local].reduce((result, [from, to]) => result.replace(from, to), text)
    // Before anything starts, so that a host that is added to a manifest is never dialled.
    expect(here).not.toMatch(/(redis|http):\/\/(?!127\.0\.0\.1:)|:63(79|80)$/)
    return here
  }
  const env = Object.fromEntries(container.env.map(({ name, value }) => [name, localised(value)]))
  const args = ['--import', 'tsx', 'src/cli/main.ts', ...container.args.map(localised)]
  const started = launch(process.execPath, args, { env })
  onTestFinished(() => void started.child.kill('SIGKILL'))

  /** The kubelet and Services come by the pod's address, so a port on loopback would not do. */
  const addressOf = (port: string) =>
    local.get(`0.0.0.0:${container.ports.find(({ name }) => name === port)?.containerPort}`) as string
  const probe = async ({ httpGet }: Probe) =>
    (await fetch(`http://${addressOf(httpGet.port)}${httpGet.path}`)).status
  for (const { name } of container.ports) expect(addressOf(name)).toBeDefined()
  await until(async () => started.child.exitCode !== null || (await probe(container.startupProbe)) === 200, {
    timeoutMs: 50_000,
  })
  expect(started.child.exitCode, started.output.stderr).toBeNull()
  const probes = async () => ({
    live: await probe(container.livenessProbe),
    ready: await probe(container.readinessProbe),
  })
  await expect.poll(probes).toEqual({ live: 200, ready: 200 })
  const terminate = async () => {
    started.child.kill('SIGTERM')
    const { code, stdout, stderr } = await started.result
    for (const secret of Object.values(secrets)) expect(stdout + stderr).not.toContain(secret)
    return code
  }
  return { localised, addressOf, probes, terminate }
}

it.runIf(hasPostgres)(
  'runs the servers and the sidecar as their manifests say',
  { timeout: 120_000 },
  async () => {
    const [token, password] = [randomBytes(32).toString('hex'), randomBytes(8).toString('hex')]
    const [postgres, redis] = await Promise.all([
      startPostgres(),
      startRedis({ args: ['--requirepass', password] }),
    ])
    onTestFinished(async () => void (await Promise.all([postgres.stop(), redis.stop()])))
    const database = await postgres.database()
    const { template, replicas } = servers.Deployment.spec
    const pods = await Promise.all(
      Array.from({ length: replicas }, () => run(template.spec, { token, database })),
    )

    const { metadata, spec } = servers.Service
    const [{ port, targetPort }] = spec.ports
    expect(template.metadata.labels).toMatchObject(spec.selector)
    const [first, second] = pods as [(typeof pods)[number], (typeof pods)[number]]
    const api = apiAt(`http://${first.addressOf(targetPort)}`, token)
    await expect.poll(async () => (await api.get('/api/status')).servers.length).toBe(replicas)
    const agent = await api.ok('POST', '/api/tokens', { name: 'shop', role: 'agent' })

    const shop: Pod = sidecar.Deployment.spec.template.spec
    const proxy = await run(
      shop,
      { 'agent-token': agent.token, 'redis-password': password },
      {
        'redis:6379': `${redis.host}:${redis.port}`,
        [`${metadata.name}:${port}`]: first.addressOf(targetPort),
      },
    )
    const url = shop.containers[0]?.env.find(({ name }) => name === 'REDIS_URL')?.value as string
    const app = new Redis(proxy.localised(url), { password })
    onTestFinished(() => app.disconnect())
    await app.mset('product:1', 'a kettle', 'coupon:1', 'a tenth off')
    await expect.poll(() => api.get('/api/agents')).toMatchObject([{ kind: 'proxy', service: 'shop' }])

    const isCached = async (key: string) => {
      const gets = async () => (await redis.commandCalls()).get ?? 0
      const before = await gets()
      for (let n = 0; n < 100; n++) await app.get(key)
      return (await gets()) - before < 50
    }
    await until(() => isCached('product:1'))
    expect(await isCached('coupon:1')).toBe(false)
    const edited = sidecar.ConfigMap.data['policy.yaml'].replace('product:', 'coupon:')
    project(proxy.localised('/etc/heatsink'), { 'policy.yaml': edited })
    await until(() => isCached('coupon:1'))
    expect(await isCached('product:1')).toBe(false)

    expect(await second.terminate()).toBe(0)
    await expect.poll(async () => (await api.get('/api/status')).servers.length).toBe(1)

    // Without its database a server must leave the Service, but a restart would not help it.
    await postgres.query(`ALTER DATABASE ${basename(database)} ALLOW_CONNECTIONS false`)
    await postgres.query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'heatsink'",
    )
    await expect.poll(first.probes).toEqual({ live: 200, ready: 503 })
    expect(await first.terminate()).toBe(0)

    expect(await proxy.probes()).toEqual({ live: 200, ready: 200 })
    expect(await app.get('product:1')).toBe('a kettle')
    app.disconnect()
    expect(await proxy.terminate()).toBe(0)
  },
)
