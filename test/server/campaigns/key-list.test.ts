import { expect, test } from 'vitest'
import { readKeyList } from '../../../src/server/campaigns/key-list.ts'

test.each([
  ['lines', 'a:1\nb:2\n'],
  ['a Windows file with blanks and a repeat', '\ufeffKey\r\n a:1 \r\n\r\nb:2\u00a0\u200b\r\na:1'],
  ['a row', 'a:1, b:2'],
  ['cells', 'a:1\tb:2\t\t'],
  ['a column with empty neighbours', 'key;;\na:1;;\n;;\n"b:2";;'],
  ['JSON', '[\n  "a:1",\n  "b:2"\n]'],
  ['the output of redis-cli', '1) "a:1"\n2) "b:2"'],
  ['a chat message', '# for the sale\n- `a:1`\n• “b:2”'],
])('reads %s', (_, text) => {
  expect(readKeyList(text)).toEqual(['a:1', 'b:2'])
})

test('quotes and lists keep any name as it is', () => {
  expect(readKeyList('"geo:1,2 *"\n"a\\xff"\nit\'s:{1}')).toEqual(['geo:1,2 *', 'a\udcff', "it's:{1}"])
  expect(readKeyList([' a, b ', 'key'])).toEqual([' a, b ', 'key'])
})

test.each([
  ['a:1\ngeo:1,2', /line 2, "geo:1,2", may be one key or several/],
  ['a:1\tBlue shoes', /line 1.*one key or several/],
  ['product:*', /keys and not patterns/],
  ['["a:1",', /starts like a JSON list/],
  ['a\0:\x001', /save it as UTF-8/],
  [' \n', /there is none/],
  ['x'.repeat(1025), /longer than the limit/],
  [Array.from({ length: 1001 }, (_, n) => n).join('\n'), /there are 1001/],
])('refuses what it would have to guess (%#)', (text, message) => {
  expect(() => readKeyList(text)).toThrow(message)
})
