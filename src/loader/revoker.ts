import type { Engine } from '../engine/engine.ts'
import { request } from '../engine/link.ts'
import type { Warning } from '../engine/warnings.ts'
import type { CommandSpec } from '../redis/commands.ts'
import { isUnavailable } from '../redis/errors.ts'
import { type Argument, type Key, toArgument } from '../redis/key.ts'
import { isWhole } from './arguments.ts'
import { REVOKE } from './scripts.ts'
import { bySlot, sideKey } from './side-keys.ts'
import { isScriptDenied } from './troubles.ts'
import { after } from './waiting.ts'

/** Longer than the default lease, so a value that lives this long is seen by the holder's next check. */
const SHORT_LIFE_MS = 5000
const KEYS_PER_SCRIPT = 256
const DENIED_PAUSE_MS = 60_000
const RETRY_MS = 200
const RETRIES = 5
const DENIED: Warning = {
  code: 'loader-limited',
  message:
    'Redis refused to end leases, so if anyone uses fetch() on the same keys, a load may undo a DEL from this client.',
  remedy: 'Allow +eval +exists +del +get +hget +hmget +pexpiretime ~heatsink:lease:* for this user.',
}

/** `undo` also takes back what a load stored just after the write. */
type Need = 'undo' | 'revoke' | undefined
type Revocation = [key: Key, undo: boolean]

/**
 * Makes the application's own writes beat loads that began earlier, in any process. Most need nothing: a
 * holder stores only if the key is as it was when its load began. But a DEL of a missing key leaves no trace,
 * so it is followed by a script that ends the key's lease.
 *
 * The script cannot go first, since the DEL may be in the middle of a pipeline or a transaction. It leaves in
 * the same tick, before the DEL's reply can be read, and covers the gap:
 *
 * 1. DEL finds nothing.
 * 2. The holder stores its old value, and leaves a receipt.
 * 3. The script finds the receipt, and deletes the value if it is still that one.
 */
export class Revoker {
  private readonly engine: Engine
  private pending = new Map<Key, boolean>()
  /** A command in an automatic pipeline is announced twice. */
  private readonly announced = new WeakSet<object>()
  private waitForExec: (() => void) | undefined
  private wasReady = false
  private scriptsPausedUntil = 0
  private pausedUntil = 0

  constructor(engine: Engine) {
    this.engine = engine
  }

  readonly written = (spec: CommandSpec, args: readonly Argument[], keys: readonly Key[]): undefined => {
    const need = needOf(spec.name, args)
    if (need) this.add(args, keys, need === 'undo')
    // Only the client's own quit() makes the link unready within a tick, so this is in no pipeline.
    else if (spec.name === 'quit' && this.wasReady && !this.engine.link.isReady()) this.flush()
    return undefined
  }

  /** Sends what is pending now. Never call it while the client is sending a pipeline. */
  readonly flush = (): void => {
    const { link, session, clock } = this.engine
    if (this.pending.size === 0) return
    if (session.inMulti) {
      // It would join the transaction, and add to the reply of EXEC.
      if (!this.engine.closed) this.waitForExec ??= after(clock, 1, this.retryAfterMulti)
      return
    }
    const { pending } = this
    this.pending = new Map()
    link.together(() => {
      for (const keys of bySlot(link, pending.keys(), KEYS_PER_SCRIPT)) {
        const part = keys.map((key): Revocation => [key, pending.get(key) === true])
        void this.revoke(part, RETRIES)
      }
    })
  }

  private readonly retryAfterMulti = (): void => {
    this.waitForExec = undefined
    this.flush()
  }

  private add(args: readonly Argument[], keys: readonly Key[], undo: boolean): void {
    const { gate, link, clock } = this.engine
    // At the gate the first announcement may be long before the command leaves.
    if ((this.announced.has(args) && !gate.active) || clock.now() < this.pausedUntil) return
    this.announced.add(args)
    if (this.pending.size === 0 || this.waitForExec) queueMicrotask(this.flush)
    this.wasReady = link.isReady()
    for (const key of keys) if (isWhole(key)) this.pending.set(key, undo || this.pending.get(key) === true)
  }

  /** Past the gate and the detector, as it is no traffic of the application's. */
  private async revoke(part: Revocation[], retries: number): Promise<void> {
    const { engine } = this
    const { link, clock } = engine
    const send = (name: string, args: Argument[]): Promise<unknown> =>
      request(link, 'ordered', (part[0] as Revocation)[0], name, args)
    try {
      if (clock.now() >= this.scriptsPausedUntil) {
        const keys = part.flatMap(([key]) => [toArgument(key), sideKey('lease', key)])
        const flags = part.map(([, undo]) => Number(undo)).join('')
        try {
          // Always the text: a retry after NOSCRIPT would come after the DEL's reply.
          const undone = await send('eval', [REVOKE.lua, String(keys.length), ...keys, flags])
          if (Number(undone) > 0) for (const [key] of part) engine.invalidated(key)
          return
        } catch (error) {
          if (!isScriptDenied(error)) throw error
          // A denied key may be the application's own, which says nothing about the next.
          if (!/\bkeys?\b/.test((error as Error).message))
            this.scriptsPausedUntil = clock.now() + DENIED_PAUSE_MS
        }
      }
      await send(
        'del',
        part.map(([key]) => sideKey('lease', key)),
      )
    } catch (error) {
      if (isScriptDenied(error)) {
        if (this.pausedUntil === 0) engine.warnings.raise(DENIED)
        this.pausedUntil = clock.now() + DENIED_PAUSE_MS
      } else if (retries > 0 && link.isReady() && isUnavailable(error as Error)) {
        this.retry(part, retries - 1)
      }
    }
  }

  private retry(part: Revocation[], retries: number): void {
    const { engine } = this
    after(engine.clock, RETRY_MS, () => {
      if (engine.closed) return
      if (engine.session.inMulti) this.retry(part, retries)
      else void this.revoke(part, retries)
    })
  }
}

/** What a write needs if a holder might not see that it happened. */
function needOf(name: string, args: readonly Argument[]): Need {
  switch (name) {
    case 'del':
    case 'unlink':
    case 'getdel':
      return 'undo'
    case 'setex':
      return ifShort(Number(args[1]) * 1000)
    case 'psetex':
      return ifShort(Number(args[1]))
    case 'set':
      return args.length > 2 ? needOfSet(args) : undefined
    default:
      return undefined
  }
}

function needOfSet(args: readonly Argument[]): Need {
  let need: Need
  for (let at = 2; at < args.length; at++) {
    const word = String(args[at]).toLowerCase()
    if (word === 'xx') return 'undo'
    if (word === 'ex' || word === 'px') need = ifShort(Number(args[++at]) * (word === 'ex' ? 1000 : 1))
    else if (word === 'keepttl' || word === 'exat' || word === 'pxat') need = 'revoke'
  }
  return need
}

function ifShort(ms: number): Need {
  return ms < SHORT_LIFE_MS ? 'revoke' : undefined
}
