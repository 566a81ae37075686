// Installing Debian's redis-server package would need root and would start a service on port 6379.
// The program itself is in redis-tools, so that package is downloaded and unpacked instead.
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'

type Run = (program: string, args: string[]) => Promise<string>

// `exec` keeps the process id, which is how servers are stopped.
const LAUNCHER = `#!/bin/sh
here=\${0%/*}
for lib in "$here"/usr/lib "$here"/usr/lib/*-linux-* "$here"/lib/*-linux-*; do
  LD_LIBRARY_PATH="$lib\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export LD_LIBRARY_PATH
exec "$here/usr/bin/redis-server" "$@"
`

// The system's update hooks rewrite the system's caches, which a private download must leave alone.
const APT_SETTINGS = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Debug::NoLocking "true";
`

/** Leaves a working `redis-server` in `folder`. Several processes may do this at once. */
export async function unpackFromApt(folder: string, run: Run): Promise<void> {
  await mkdir(dirname(folder), { recursive: true })
  const work = await mkdtemp(`${folder}-`)
  try {
    const root = join(work, 'root')
    for (const deb of await download(work, run)) await run('dpkg-deb', ['-x', deb, root])
    // One binary is the server and both checkers; the name it runs under decides which.
    await symlink('redis-check-rdb', join(root, 'usr/bin/redis-server'))
    await writeFile(join(root, 'redis-server'), LAUNCHER, { mode: 0o755 })
    await run(join(root, 'redis-server'), ['--version'])
    await rename(root, folder).catch((error) => {
      if (!existsSync(join(folder, 'redis-server'))) throw error
    })
  } finally {
    await rm(work, { recursive: true, force: true })
  }
}

/** Downloads redis-tools and whichever of its libraries the system lacks. */
async function download(work: string, run: Run): Promise<string[]> {
  const archives = join(work, 'archives')
  const lists = join(work, 'lists')
  const settings = join(work, 'apt.conf')
  await mkdir(join(archives, 'partial'), { recursive: true })
  await mkdir(join(lists, 'partial'), { recursive: true })
  await writeFile(settings, APT_SETTINGS)

  const apt = (...args: string[]) =>
    run('apt-get', [
      '-qq',
      '-c',
      settings,
      `-oDir::Cache=${work}`,
      `-oDir::Cache::Archives=${archives}`,
      ...args,
    ])
  const get = ['install', '--download-only', '--reinstall', '--no-install-recommends', 'redis-tools']
  try {
    await apt(...get)
  } catch {
    // The system's package lists are empty or out of date, and only root may refresh them.
    await apt(`-oDir::State::Lists=${lists}`, 'update')
    await apt(`-oDir::State::Lists=${lists}`, ...get)
  }
  return (await readdir(archives)).filter((name) => name.endsWith('.deb')).map((name) => join(archives, name))
}
