import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readPolicyFile } from '../../src/policy/file.ts'
import { Policy } from '../../src/policy/policy.ts'
import { tempFolder } from '../support/folders.ts'

const POLICY = { rules: [{ match: 'café:*', maxStale: '1s' }] }
const YAML = 'rules:\n  - match: café:*\n    maxStale: 1s\n'
const JSON_TEXT = JSON.stringify(POLICY, null, '\t')

function read(content) {
  const path = join(tempFolder(), 'policy')
  writeFileSync(path, content)
  return readPolicyFile(path).settings
}

test.each([
  ['YAML', YAML],
  ['JSON', JSON_TEXT],
  ['a byte order mark and CRLF', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
  ['fields in another case', YAML.replace('rules', 'Rules').replace('maxStale', 'MAXSTALE')],
  ['a merge', 'rules:\n  - <<: { maxStale: 1s }\n    match: café:*'],
])('%s reads as the same policy in code', (_, content) => {
  expect(read(content)).toEqual(new Policy(POLICY).settings)
})

test.each([
  ['nothing', '# later\n', /the file is empty; write "rules: \[\]"/],
  ['a bad value', YAML.replace('1s', '1000'), /line 3: rules\[0\].maxStale must be a duration/],
  ['a misspelt field', YAML.replace('maxStale', 'maxStal'), /line 3: .*did you mean "maxStale"/],
  ['a field twice', `${YAML}    maxstale: 1h`, /line 4: maxStale is given twice/],
  ['an unquoted star', YAML.replace('café:*', '*:id'), /line 2: .*in quotes/],
  ['a lone star', YAML.replace('café:*', '*'), /line 2: .*in quotes/],
  ['two documents', `${YAML}---\n${YAML}`, /line 4: .*one policy/],
  ['bytes that are not UTF-8', Buffer.from(YAML, 'latin1'), /utf-8/],
  ['more than 1 MB', '#'.repeat(2 ** 20 + 1), /limit of 1 MB/],
  ['a no-break space', `bypass:\u00a0true\n${YAML}`, /line 1: .*"bypass:\\u00a0true"/],
  ['lines that end in CR', YAML.replaceAll('\n', '\r'), /line 1: .*bare CR; save the file with LF/],
  ['a Markdown fence', `\`\`\`yaml\n${YAML}\`\`\``, /line 1: .*"```yaml" is a Markdown fence/],
  ['a // comment', `// prices\n${JSON_TEXT}`, /line 1: .*"\/\/ prices" .*start a comment with #/],
])('a file with %s is refused with the cause', (_, content, message) => {
  expect(() => read(content)).toThrow(message)
})

test('a folder is refused', () => {
  expect(() => readPolicyFile(tempFolder())).toThrow(/not a regular file/)
})
