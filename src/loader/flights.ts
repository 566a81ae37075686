import { HeatsinkError } from '../base/errors.ts'
import type { Argument, Key } from '../redis/key.ts'
import type { Batch, LoadParts, Outcome } from './batch.ts'
import { Lease } from './lease.ts'
import { readBack } from './rules.ts'
import type { Stored } from './stored.ts'
import { closedError } from './troubles.ts'
import { after } from './waiting.ts'
import { Wakes } from './wakes.ts'

const MAX_CALLERS = 200_000

/** One key that one call asks for. */
export interface Request {
  name: Argument
  key: Key
  batch: Batch
  signal: AbortSignal | undefined
  /** A rule keeps the key from Redis, so there is no lease and nothing is stored. */
  degraded?: boolean
}

interface Caller extends Request {
  settle(outcome: Outcome): void
  cancelDeadline(): void
}

/**
 * The callers in this process that wait for one key. An outcome goes only to those for whom it is known to be
 * current: those who came before the command that read or stored it was sent, or else before the loader was
 * called. The others go round again, since they may have come after a write that the load did not see.
 */
class Flight {
  readonly callers = new Set<Caller>()
  private readonly parts: LoadParts
  private readonly wakes: Wakes
  private loading: { batch: Batch; lease: Lease | undefined } | undefined
  private polls = 0

  constructor(parts: LoadParts, wakes: Wakes) {
    this.parts = parts
    this.wakes = wakes
  }

  join(caller: Caller): void {
    this.callers.add(caller)
    if (!this.loading) return
    // It need not sit out a load that has already been overtaken.
    this.loading.lease?.check()
    if (caller.batch.urgent) this.parts.cap.hurry(this.loading.batch)
  }

  async run(ended: () => void): Promise<void> {
    for (let lead = this.lead(); lead; lead = this.lead()) {
      try {
        await this.round(lead)
      } catch (error) {
        settle([...this.callers], { error })
      }
      this.loading = undefined
    }
    ended()
  }

  /** The first caller that still waits. Its loader and options are used. */
  private lead(): Caller | undefined {
    for (const caller of this.callers) {
      if (!caller.signal?.aborted) return caller
      caller.settle({ error: caller.signal.reason })
    }
    return undefined
  }

  private async round(lead: Caller): Promise<void> {
    const { engine } = this.parts
    if (lead.degraded) return this.load(lead, undefined)
    const asked = [...this.callers]
    const lease = new Lease(engine, lead.key, lead.batch.plan)
    const claim = await lead.batch.holdFor(lease.claim())
    if (claim.kind === 'value') {
      await readBack(engine, lead.key)
      return settle(asked, { stored: claim.stored, storable: false })
    }
    if (claim.kind !== 'taken') return this.load(lead, claim.kind === 'lease' ? lease : undefined)
    return engine.telemetry.within(
      'wait',
      () => ({}),
      () => this.wakes.wait(lead.key, claim.owner, claim.expiresIn, this.polls++),
    )
  }

  private async load(lead: Caller, lease: Lease | undefined): Promise<void> {
    const { name, key, batch } = lead
    let early: Caller[] | undefined
    let lost = false
    this.loading = { batch, lease }
    if ([...this.callers].some((caller) => caller.batch.urgent)) this.parts.cap.hurry(batch)
    const loaded = new Promise<Outcome | undefined>((done) => {
      batch.add({
        name,
        key,
        leased: lease !== undefined,
        isWanted: () => !lost && this.lead() !== undefined,
        starting: () => {
          early = [...this.callers]
          lead.cancelDeadline()
        },
        done,
      })
    })
    const outcome = await (lease ? Promise.race([loaded, lease.keep().then(() => 'lost' as const)]) : loaded)
    if (outcome === 'lost') {
      lost = true
      const staying = early ?? []
      for (const caller of staying) this.callers.delete(caller)
      void loaded.then((late) => late && settle(staying, late))
      return
    }
    const asked = [...this.callers]
    const toStore = outcome && 'stored' in outcome && outcome.storable && outcome.stored
    const held = await (toStore ? lease?.store(toStore) : lease?.release())
    if (!outcome) return
    if (held && toStore) await readBack(this.parts.engine, key)
    // A release proves nothing for a value that its group does not know of.
    const current = held && (toStore || 'error' in outcome)
    settle(current ? asked : (early ?? asked), outcome)
  }
}

function settle(callers: Caller[], outcome: Outcome): void {
  for (const caller of callers) caller.settle(outcome)
}

/** Merges the misses of each key in this process, and gets each one value with one load in the fleet. */
export class Flights {
  private readonly parts: LoadParts
  private readonly wakes: Wakes
  private readonly flights = new Map<Key, Flight>()
  private readonly callers = new Set<Caller>()

  constructor(parts: LoadParts) {
    this.parts = parts
    this.wakes = new Wakes(parts.engine)
  }

  join(request: Request): Promise<Stored> {
    const { key, batch } = request
    const { waitTimeout } = batch.plan
    return new Promise((resolve, reject) => {
      if (this.parts.engine.closed) throw closedError()
      if (this.callers.size >= MAX_CALLERS) {
        const message = `${MAX_CALLERS} calls are already waiting for loads; shed load, or lower waitTimeout`
        throw new HeatsinkError('TOO_MANY_LOADS', message)
      }
      const known = this.flights.get(key)
      const flight = known ?? new Flight(this.parts, this.wakes)
      const caller: Caller = {
        ...request,
        settle: (outcome) => {
          caller.cancelDeadline()
          flight.callers.delete(caller)
          this.callers.delete(caller)
          if ('stored' in outcome) resolve(outcome.stored)
          else reject(outcome.error)
        },
        cancelDeadline: after(this.parts.engine.clock, waitTimeout, () => {
          const message = `No load gave the value within ${waitTimeout} ms; check the loader, or raise waitTimeout`
          this.parts.engine.telemetry.timeouts++
          caller.settle({ error: new HeatsinkError('WAIT_TIMEOUT', message) })
        }),
      }
      this.callers.add(caller)
      flight.join(caller)
      if (known) return
      this.flights.set(key, flight)
      void flight.run(() => this.flights.delete(key))
    })
  }

  close(): void {
    const error = closedError()
    settle([...this.callers], { error })
    for (const abort of this.parts.running) abort(error)
    this.wakes.close()
  }
}
