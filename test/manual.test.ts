import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { readPolicyFile } from '../src/policy/file.ts'
import { tempFolder } from './support/folders.ts'
import { launch } from './support/processes.ts'

const read = (path: string) => readFileSync(path, 'utf8')
const manual = readdirSync('docs').filter((name) => name.endsWith('.md'))
const pages = ['README.md', 'CHANGELOG.md', ...manual.map((name) => `docs/${name}`)]
const prose = (page: string) => read(page).replace(/^ *```.*?^ *```/gms, '')
const tsx = (...args: string[]) => launch(process.execPath, ['--import', 'tsx', ...args]).result

function anchorsOf(page: string) {
  const headings = [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => heading.toLowerCase())
  return headings.map((heading) => heading.replace(/[^\w -]/g, '').replaceAll(' ', '-'))
}

test('every link leads to a file and a heading, and every page is linked', () => {
  const links = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  )
  const broken = links.filter(
    ({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)),
  )
  expect(broken).toEqual([])
  expect(
    manual.filter((name) => !links.some(({ page, target }) => target === `docs/${name}` && page !== target)),
  ).toEqual([])
})

test("every application's policy that it shows is valid", () => {
  const shown = pages.flatMap((page) =>
    [...read(page).matchAll(/^```yaml\n(rules:.*?)^```/gms)].map(([, text]) => text),
  )
  const policies = shown.filter((text) => !/^\s+(only|service|deployment|agents):/m.test(text))
  expect(policies.length).toBeGreaterThan(3)
  for (const text of policies) readPolicyFile(join(tempFolder({ 'policy.yaml': text }), 'policy.yaml'))
})

test('the references name every error code and every command', async () => {
  const codes = [...read('src/base/errors.ts').matchAll(/\| '(\w+)'/g)].map(([, code]) => code)
  expect(codes.filter((code) => !read('docs/errors.md').includes(`\`${code}\``))).toEqual([])
  const { stdout } = await tsx('src/cli/main.ts', '--help')
  const commands = [...stdout.split('Commands:')[1].matchAll(/^ {2}(?!help)(\w+)/gm)].map(([, name]) => name)
  expect(commands).toContain('scan')
  expect(commands.filter((name) => !read('docs/cli.md').includes(`heatsink ${name}`))).toEqual([])
})

test('the check of its samples names the line of one that is wrong', async () => {
  const page = join(
    tempFolder({ 'page.md': 'Text\n\n```ts\nsink.hotKeys()\nsink.coldKeys()\n```\n' }),
    'page.md',
  )
  const { code, stderr } = await tsx('scripts/check-samples.ts', page)
  expect(code).toBe(1)
  expect(stderr).toMatch(/^\S+page\.md:5: Property 'coldKeys' does not exist[^\n]*\n$/)
})
