import type { VNode } from 'preact'
import { useEffect } from 'preact/hooks'
import type { Deployment } from '../../server/deployments/schemas.ts'
import { read } from '../data/api.ts'
import { useDeployments } from '../data/deployments.ts'
import { span, timeOfDay } from '../data/format.ts'
import { useLive } from '../data/live.ts'
import { hereWith, navigate } from '../data/location.ts'
import { setServerTime, useNow } from '../data/time.ts'
import { Notice } from '../ui/layout.tsx'
import { Muted, visible } from '../ui/text.tsx'

const POLL_MS = 2000
/** A server that hangs gives no error until the request times out. */
const SILENT_MS = 6000

export function Topbar({ deployment, scoped }: { deployment?: Deployment; scoped: boolean }): VNode {
  const deployments = useDeployments()
  const { data, error, at } = useLive(read.status(), POLL_MS)
  useEffect(() => {
    if (data && at) setServerTime(data.now, at)
  }, [data])
  useNow()
  const silentMs = at === undefined ? 0 : Date.now() - at
  const lost = error !== undefined || (silentMs > SILENT_MS && !document.hidden)
  return (
    <header class="topbar">
      <div class="row">
        {scoped && deployment ? (
          <label>
            <Muted>Deployment</Muted>
            <select
              value={deployment.name}
              onChange={({ currentTarget }) =>
                navigate(hereWith({ deployment: currentTarget.value, scan: null }))
              }
            >
              {deployments.map(({ name }) => (
                <option key={name} value={name}>
                  {visible(name)}
                </option>
              ))}
            </select>
          </label>
        ) : (
          !scoped && <Muted>All deployments</Muted>
        )}
        <span
          class={`pulse ${lost ? 'critical' : data ? 'good' : 'neutral'}`}
          title={data && `Heatsink ${data.version}`}
        >
          {lost ? `Offline${at ? ` for ${span(silentMs)}` : ''}` : data ? 'Live' : 'Connecting'}
        </span>
      </div>
      {lost && (
        <Notice tone="critical">
          <strong>{error?.message ?? 'The server does not answer.'}</strong>{' '}
          {at && `What you see is from ${timeOfDay(at)}. `}
          Agents go on protecting Redis with their last policy. This page keeps trying.
        </Notice>
      )}
    </header>
  )
}
