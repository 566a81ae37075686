import type { VNode } from 'preact'
import { useHolds } from '../../data/session.ts'
import { Card, Notice, Page } from '../../ui/layout.tsx'
import { Code } from '../../ui/text.tsx'
import { RegisterButton } from './connection.tsx'

export function HowToConnect(): VNode {
  const token = useHolds('admin') ? <a href="/tokens">Make a token</a> : 'Ask an admin for a token'
  return (
    <div class="padded stack tight">
      <p>
        {token} with the agent role, and give it to your application as <code>HEATSINK_TOKEN</code>. Then:
      </p>
      <Code
        text={`import { attach } from 'redis-heatsink'\n\nattach(redis, { server: { url: '${location.origin}', service: 'shop' } })`}
      />
      <p>For clients in other languages, put the proxy in front of Redis:</p>
      <Code text={`heatsink proxy redis://your-redis:6379 --server ${location.origin}`} />
    </div>
  )
}

export function Welcome(): VNode {
  return (
    <Page
      title="Nothing is being watched yet"
      about="Start with either of these. This page changes as soon as one is done."
    >
      <div class="columns">
        <Card title="Register a Redis">
          <div class="padded stack tight">
            <p>
              The server then shows each node's load, runs doctor and finds big keys. Your applications stay
              as they are.
            </p>
            <div>{useHolds('operator') ? <RegisterButton /> : 'An operator can do this.'}</div>
          </div>
        </Card>
        <Card title="Connect an agent">
          <HowToConnect />
        </Card>
      </div>
    </Page>
  )
}

export function Unregistered({ missing }: { missing: string }): VNode {
  return (
    <Notice tone="neutral">
      The server has no URL for this Redis, so {missing}.{' '}
      <a href="/deployments">Register it under Deployments.</a>
    </Notice>
  )
}
