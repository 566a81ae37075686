// Installs the npm dependencies unless they already match the lock file. Runs on Node alone.
import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'

const root = new URL('..', import.meta.url)
const readJson = (path) => JSON.parse(readFileSync(new URL(path, root), 'utf8'))

function isInstalled([folder, { version, optional }]) {
  try {
    return folder === '' || optional || readJson(`${folder}/package.json`).version === version
  } catch {
    return false
  }
}

if (!Object.entries(readJson('package-lock.json').packages).every(isInstalled)) {
  console.error('Installing npm dependencies...')
  // An outer `npm install --global` or `npm pack --dry-run` passes its settings down to this npm.
  const local = ['--global=false', '--location=project', '--prefix=.', '--dry-run=false']
  const args = [
    'ci',
    ...local,
    '--include=dev',
    '--ignore-scripts',
    '--no-audit',
    '--no-fund',
    '--loglevel=error',
  ]
  // Standard output is kept for the command that follows, which may print JSON.
  const { status } = spawnSync('npm', args, {
    cwd: root,
    stdio: ['ignore', 2, 2],
    shell: process.platform === 'win32',
  })
  process.exitCode = status ?? 1
}
