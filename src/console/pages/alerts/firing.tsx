import type { VNode } from 'preact'
import { read } from '../../data/api.ts'
import { plural } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { visible } from '../../ui/text.tsx'
import { worstFirst, worstTone } from './severity.tsx'
import { Subject } from './table.tsx'

/** One line about the worst alert of a deployment or of a key. Nothing while none fires. */
export function FiringAlerts({ deployment, name }: { deployment: string; name?: string }): VNode | null {
  const { data = [] } = useLive(read.alerts({ deployment, key: name, state: 'firing' }), 2000)
  const [worst] = worstFirst(data)
  if (!worst) return null
  return (
    <div class={`notice spread ${worstTone(data)}`}>
      <p>
        <strong>{plural(data.length, 'alert')} firing.</strong> {!name && <Subject {...worst} />}{' '}
        {visible(worst.summary)}
      </p>
      <a
        class="button small"
        href={data.length === 1 && worst.incidentId ? `/incidents/${worst.incidentId}` : '/alerts'}
      >
        Open
      </a>
    </div>
  )
}
