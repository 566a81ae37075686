import type { VNode } from 'preact'
import { read } from '../../data/api.ts'
import { useLive } from '../../data/live.ts'
import { Card, Empty, Loaded, Page } from '../../ui/layout.tsx'
import { Tabbed } from '../../ui/lists.tsx'
import { ActionTable } from '../keys/actions.tsx'
import { Editor } from './editor.tsx'
import { History } from './history.tsx'
import { Templates } from './templates.tsx'

function Actions(): VNode {
  const empty = (
    <Empty title="No action has been taken">Cache, copy, limit or degrade a key from its page.</Empty>
  )
  return (
    <Card title="Actions" note="each lies over the policy until it ends">
      <Loaded live={useLive(read.actions({ limit: 1000 }))}>
        {(actions) => <ActionTable actions={actions} empty={empty} />}
      </Loaded>
    </Card>
  )
}

export function PolicyPage({ tab }: { tab?: string }): VNode {
  const policy = useLive(read.policy(), 2000)
  const { data: current } = policy
  return (
    <Page
      title="Policy"
      about="Agents lay these rules over their application's own. The first rule that matches a key applies."
    >
      {/* Outside Loaded, so that a failed refresh does not dim the text under somebody's hands. */}
      {(policy.error || !current) && <Loaded live={policy}>{() => null}</Loaded>}
      {current && (
        <Tabbed
          path="/policy"
          tab={tab}
          tabs={{
            editor: <Editor current={current} />,
            history: <History current={current} />,
            actions: <Actions />,
            templates: <Templates current={current} />,
          }}
        />
      )}
    </Page>
  )
}
