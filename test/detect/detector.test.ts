import { expect, test } from 'vitest'
import { Detector } from '../../src/detect/detector.ts'
import { TemplateInference } from '../../src/detect/infer-template.ts'
import { Policy } from '../../src/policy/policy.ts'
import { commandSpec } from '../../src/redis/commands.ts'
import { manualClock, seededRandom } from '../support/clock.ts'
import { skewed, Tally } from '../support/tally.ts'

const GET = commandSpec('get')

function start(seed, policy = {}) {
  const clock = manualClock()
  const random = seededRandom(seed)
  const heatedAt = new Map()
  const heated = ({ key }) => heatedAt.set(key, clock.now())
  const host = { nodeOf: () => 'node', heated, cooled() {}, foundBig() {} }
  const detector = new Detector(new Policy(policy), host, clock, random)
  clock.every(50, () => detector.tick(clock.now()))
  function run(perSecond, ms, nextKey) {
    for (let gone = 0; gone < ms; gone++) {
      for (let n = 0; n < perSecond / 1000; n++) {
        const key = nextKey()
        detector.record(GET, [key], [key])
      }
      clock.advance(1)
    }
    detector.advance(clock.now())
  }
  const uniform = () => `item:${Math.floor(random() * 1e6)}`
  return { clock, random, detector, heatedAt, run, uniform }
}

const word = (random) => Array.from({ length: 6 }, () => String.fromCharCode(97 + random() * 26)).join('')

test.each([1, 2])('skewed traffic: the top 20 and their rates match exact counts (seed %i)', (seed) => {
  const { clock, random, detector, run } = start(seed)
  const exact = new Tally()
  run(100_000, 3000, () => {
    const key = skewed(random)
    exact.add(key)
    return key
  })
  const rates = [...detector.keys.all()].map(({ key, meter }) => [key, meter.rates(clock.now()).reads])
  const found = new Tally(new Tally(rates).top(20))
  const hits = exact.top(20).filter(([key]) => found.has(key))
  expect(hits.length).toBeGreaterThanOrEqual(19)
  for (const [key, count] of hits) expect(Math.abs(found.get(key) / (count / 3) - 1)).toBeLessThan(0.1)
  expect(detector.totals.reads).toBe(300_000)
})

test.each([10_000, 100_000])(
  'among %i uniform reads a second, only a key that jumps is hot, within 50 ms',
  (rate) => {
    const { clock, random, heatedAt, run, uniform } = start(3)
    run(rate, 2500, uniform)
    const jumpedAt = clock.now()
    run(rate, 100, () => (random() < 0.1 ? 'sale' : uniform()))
    expect([...heatedAt.keys()]).toEqual(['sale'])
    expect(heatedAt.get('sale') - jumpedAt).toBeLessThan(50)
  },
)

test.each([
  [10_000, 900],
  [10_000, 1000],
  [2000, 1900],
])('a key that was followed while quiet is found as soon (%i a second, after %i ms)', (rate, quietMs) => {
  const { clock, random, heatedAt, run, uniform } = start(4)
  run(1000, 1, () => 'sale')
  run(rate, quietMs, uniform)
  const jumpedAt = clock.now()
  run(rate, 500, () => (random() < 1000 / rate ? 'sale' : uniform()))
  expect(heatedAt.get('sale') - jumpedAt).toBeLessThan(50)
})

test('keys and templates stay bounded, and a heavy key still gets in', () => {
  const { random, detector, heatedAt, run } = start(5, { hot: { maxKeys: 16 } })
  const words = Array.from({ length: 20 }, () => word(random))
  const pick = () => words[Math.floor(random() * words.length)]
  run(4000, 3000, () => `${pick()}:${pick()}:${pick()}:1`)
  run(4000, 100, () => 'sale')
  expect(detector.keys.size).toBe(16)
  expect(heatedAt.has('sale')).toBe(true)
  expect(detector.templates.all()).toHaveLength(200)
  const counted = detector.templates.all().reduce((sum, group) => sum + group.totals().reads, 0)
  expect(counted / detector.totals.reads).toBeCloseTo(1, 1)
})

test.each([
  ['product:detail:42', 'product:detail:{id}'],
  ['session:550e8400-e29b-41d4-a716-446655440000', 'session:{id}'],
  ['user:{42}:cart', 'user:{id}:cart'],
  ['api/v2/users/7', 'api/v2/users/{id}'],
  ['order_123', 'order_{id}'],
  ['mail:ann@example.com:inbox', 'mail:{id}:inbox'],
  ['config:site', 'config:{name}'],
  ['leaderboard', '{name}'],
  ['1:2:3:4:5:6:7:8:9:10', `${'{id}:'.repeat(8)}{rest}`],
])('%s has the template %s', (key, template) => expect(new TemplateInference().infer(key)).toBe(template))

test('a position that holds many words becomes a name', () => {
  const random = seededRandom()
  const inference = new TemplateInference()
  const templates = Array.from({ length: 100 }, () => inference.infer(`user:${word(random)}:posts:1`))
  expect(new Set(templates.slice(30))).toEqual(new Set(['user:{name}:posts:{id}']))
})
