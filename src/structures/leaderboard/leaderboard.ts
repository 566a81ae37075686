import { isDate } from 'node:util/types'
import type { Backend } from '../shared/backend.ts'
import { checkId, checkInteger, checkText, invalid } from '../shared/checks.ts'
import { Handles } from '../shared/handles.ts'
import { Board } from './board.ts'
import { Calendar } from './calendar.ts'
import type { Change } from './changes.ts'
import { checkScore, type Settings } from './options.ts'

const MAX_PAGE = 10_000
const PERIODS_REMEMBERED = 16
const LAST_TIME = Date.UTC(9999, 0)

export type Member = string | number

export interface Standing {
  member: string
  score: number
  /** 0 for the highest score. Among equal scores, the member that is last in byte order comes first. */
  rank: number
}

/** The boards that share one name. */
export interface Series {
  readonly cap: number
  readonly periodic: boolean
  /** The board of the period that holds `time`, or of the present one. */
  boardAt(time: number | undefined): Board
}

export function seriesOf(backend: Backend, name: string, { periods, ...settings }: Settings): Series {
  const cap = settings.cap ?? Number.POSITIVE_INFINITY
  if (!periods) {
    const board = new Board(backend, { ...settings, name, expiresAt: undefined })
    return { cap, periodic: false, boardAt: () => board }
  }
  const { period, timeZone, retentionMs } = periods
  const calendar = new Calendar(period, timeZone)
  const boards = new Handles<Board>(PERIODS_REMEMBERED)
  const boardAt = (time = Date.now()) => {
    const { label, end } = calendar.spanAt(time)
    const expiresAt = retentionMs && end + retentionMs
    return boards.open(
      label,
      [],
      () => new Board(backend, { ...settings, name: `${name}:${label}`, expiresAt }),
    )
  }
  return { cap, periodic: true, boardAt }
}

/** Members by falling score, in the order that ZREVRANGE gives on one sorted set, but spread over several. */
export class Leaderboard {
  readonly #series: Series
  readonly #time: number | undefined

  /** @internal Use `sink.leaderboard`. */
  constructor(series: Series, time?: number) {
    this.#series = series
    this.#time = time
  }

  /** The board of the period that holds `time`, a Date or Unix milliseconds. */
  at(time: Date | number): Leaderboard {
    if (!this.#series.periodic) throw invalid('at() needs a leaderboard that was opened with a "period"')
    const ms = isDate(time) ? time.getTime() : time
    if (typeof ms === 'number' && ms >= 0 && ms < LAST_TIME)
      return new Leaderboard(this.#series, Math.floor(ms))
    throw invalid('at() takes a valid Date or Unix milliseconds, from the year 1970 to 9998')
  }

  async set(member: Member, score: number): Promise<void> {
    await this.#change('set', member, score)
  }

  /** Keeps the higher of this score and the member's own, and gives it. */
  raise(member: Member, score: number): Promise<number> {
    return this.#change('raise', member, score) as Promise<number>
  }

  /** Gives the new score. Whole increments that are made together to one member are sent as one. */
  increment(member: Member, by = 1): Promise<number> {
    return this.#change('add', member, by) as Promise<number>
  }

  /** Whether the member was stored. */
  async remove(member: Member): Promise<boolean> {
    return (await this.#change('remove', member, 0)) !== null
  }

  async score(member: Member): Promise<number | null> {
    if (Number.isFinite(this.#series.cap)) return (await this.standing(member))?.score ?? null
    return (await this.#board.scores.add(checkMember(member))) ?? null
  }

  async rank(member: Member): Promise<number | null> {
    return (await this.standing(member))?.rank ?? null
  }

  async standing(member: Member): Promise<Standing | null> {
    const name = checkMember(member)
    const found = await this.#board.places.add(name)
    return found && found.rank < this.#series.cap ? { member: name, ...found } : null
  }

  top(count: number): Promise<Standing[]> {
    return this.page(0, count)
  }

  /** Up to `count` members, from the rank `offset` on. */
  async page(offset: number, count: number): Promise<Standing[]> {
    checkInteger(offset, 'The offset of a page', 0)
    const shown = Math.min(checkInteger(count, 'The size of a page', 0, MAX_PAGE), this.#series.cap - offset)
    const items = shown > 0 ? await this.#board.pages.add({ offset, count: shown }) : []
    return items.map(({ member, score }, at) => ({ member: String(member), score, rank: offset + at }))
  }

  async size(): Promise<number> {
    return Math.min(this.#series.cap, await this.#board.size())
  }

  /** Removes the board. With a `period`, only that period's. */
  delete(): Promise<void> {
    return this.#board.delete()
  }

  get #board(): Board {
    return this.#series.boardAt(this.#time)
  }

  #change(op: Change['op'], member: Member, value: number): Promise<number | null> {
    try {
      const what = op === 'add' ? 'The amount of an increment' : 'A score'
      return this.#board.change({ op, member: checkMember(member), value: checkScore(value, what) })
    } catch (error) {
      return Promise.reject(error)
    }
  }
}

function checkMember(member: unknown): string {
  return typeof member === 'string' ? checkText(member, 'A member') : checkId(member, 'A member')
}
