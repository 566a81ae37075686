import type { TrackerState } from './node-tracker.ts'
import type { BreakerReport } from './overload/breakers.ts'
import type { HeavyCommandReport } from './overload/heavy-commands.ts'
import type { HotKeyReport } from './report-types.ts'
import type { Warning } from './warnings.ts'

/** What a sink emits. Listeners run outside any command, so one that throws cannot disturb it. */
export interface Events {
  /** A key turned hot. */
  hot: [key: HotKeyReport]
  /** A hot key cooled. */
  cool: [key: HotKeyReport]
  /** A key was seen to be big. */
  big: [key: HotKeyReport]
  /** Sharing does little for a hot key. `suggestion` is the rule that would help. Once each time it is hot. */
  suggestion: [key: HotKeyReport]
  /** A heavy command ran on a big or hot key. Once a minute for each command and key. */
  heavy: [command: HeavyCommandReport]
  /** A copy of this key differed from its original, and is being replaced. */
  drift: [key: HotKeyReport]
  /** A breaker changed state. */
  breaker: [change: BreakerReport]
  /** Server-side tracking changed state on a node. */
  tracking: [change: { node: string; state: TrackerState }]
  /** A new policy is in force. */
  policy: []
  /** Protection is reduced. With no listener, this becomes a process warning. */
  warning: [warning: Warning]
}

export type Emit = <Name extends keyof Events>(name: Name, ...args: Events[Name]) => void
