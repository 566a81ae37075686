import { describe, expect, it } from 'vitest'
import { ReplyFramer } from '../../src/redis/resp/reply-framer.ts'
import { ProtocolError, RequestParser } from '../../src/redis/resp/request-parser.ts'
import { array, bulk, toWire } from '../../src/redis/resp/wire.ts'
import { seededRandom } from '../support/clock.ts'

const COMMANDS = [['PING'], ['set', 'k', ''], ['SET', '\xff\r\n', '*1\r\n$1\r\n'], ['get', 'a'.repeat(12)]]
const INPUT = `${COMMANDS.map((words) => `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`).join('')}*0\r\n\r\necho "a b"\n`
const REPLIES = [
  ...['+OK', '-ERR no', ':-12', '$-1', '*-1', '*0', '$0\r\n', '$4\r\n\r\n\xff*', '_', ',-inf', '#t', '(123'],
  ...[
    '=5\r\ntxt:a',
    '!3\r\nERR',
    '%1\r\n+a\r\n~2\r\n:1\r\n*0',
    '>2\r\n+m\r\n$-1',
    '|1\r\n+a\r\n:1\r\n*1\r\n:2',
  ],
].map((reply) => `${reply}\r\n`)

/** The words of each command, and then whether the input was refused. */
function parse(chunks: string[], limits = { words: 100, bytes: 1000 }) {
  const parser = new RequestParser(limits)
  const seen = []
  try {
    for (const chunk of chunks) {
      parser.push(Buffer.from(chunk, 'latin1'))
      for (let request = parser.next(); request; request = parser.next()) {
        const { name, args, frame } = request
        if (frame !== array([Buffer.from(name, 'latin1'), ...args].map(bulk)))
          seen.push(`misframed: ${frame}`)
        seen.push([name, ...args.map(toWire)])
      }
    }
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error
    seen.push('refused')
  }
  return seen
}

function frame(chunks: string[], maxBytes?: number) {
  const seen = []
  const framer = new ReplyFramer((reply) => seen.push(reply), maxBytes)
  try {
    for (const chunk of chunks) framer.push(chunk)
  } catch {
    seen.push('refused')
  }
  return seen
}

function* splits(text: string) {
  yield [...text]
  for (let a = 0; a <= text.length; a++)
    for (let b = a; b <= text.length; b++) yield [text.slice(0, a), text.slice(a, b), text.slice(b)]
}

function* mutations(text: string, alphabet: string) {
  const random = seededRandom(Number(process.env.PROPERTY_SEED ?? 1))
  const below = (limit: number) => Math.floor(random() * limit)
  for (let run = 0; run < 4000; run++) {
    const bytes = [...text]
    for (let edits = 1 + below(3); edits > 0; edits--)
      bytes.splice(below(bytes.length), below(3), ...(below(3) ? [alphabet[below(alphabet.length)]] : []))
    const chunks = []
    while (bytes.length > 0) chunks.push(bytes.splice(0, 1 + below(9)).join(''))
    yield chunks
  }
}

/** Quicker than `expect` for thousands of cases. */
const differing = (cases, actual, expected) =>
  [...cases]
    .filter((chunks) => JSON.stringify(actual(chunks)) !== JSON.stringify(expected(chunks)))
    .slice(0, 3)

describe('the request parser', () => {
  it('reads the same commands at every split', () => {
    expect(differing(splits(INPUT), parse, () => [...COMMANDS, ['echo', 'a b']])).toEqual([])
  })

  it('keeps the bytes of an inline name, and tells thousands of names apart', () => {
    expect(parse(['h\xc3\xa9llo a\r\n'])).toEqual([['h\xc3\xa9llo', 'a']])
    const names = Array.from({ length: 3000 }, (_, n) => n.toString(36))
    expect(parse(names.map((name) => array([bulk(name)]))).flat()).toEqual(names)
  })

  it('reads damaged input the same in pieces, and forwards only what it has read', () => {
    const cases = [...mutations(INPUT, '*$\r\n019-"\' \\\xff\0')]
    expect(differing(cases, parse, (chunks) => parse([chunks.join('')]))).toEqual([])
    expect(
      cases
        .flatMap((chunks) => parse(chunks))
        .filter((it) => /^misframed/.test(it))
        .slice(0, 3),
    ).toEqual([])
  })

  it.each([
    '*101\r\n',
    '*1\r\n$1001\r\n',
    '*1\r\n*1\r\n',
    '*1\r\n$-1\r\n',
    '*1\r\n$1\r\nab\r\n',
    'a'.repeat(1001),
  ])('refuses bad or oversized input %# before the rest arrives', (input) =>
    expect(parse([input])).toEqual(['refused']),
  )
})

describe('the reply framer', () => {
  it('finds the same replies at every split', () => {
    expect(differing(splits(REPLIES.join('')), frame, () => REPLIES)).toEqual([])
  })

  it('frames damaged input the same in pieces', () => {
    const cases = mutations(REPLIES.join(''), '*$%|+\r\n019-\xff')
    expect(differing(cases, frame, (chunks) => frame([chunks.join('')]))).toEqual([])
  })

  it('skips a reply over the limit and stays in step', () => {
    expect(frame([...`$20\r\n${'x'.repeat(20)}\r\n+OK\r\n`], 10)).toEqual([undefined, '+OK\r\n'])
  })

  it('needs no stack for deep nesting', () => {
    const deep = `${'*1\r\n'.repeat(100_000)}:1\r\n`
    expect(frame([deep])).toEqual([deep])
  })
})
