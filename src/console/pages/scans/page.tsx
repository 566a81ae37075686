import type { VNode } from 'preact'
import type { ScanRun } from '../../../server/watch/schemas.ts'
import { read, write } from '../../data/api.ts'
import type { OfDeployment } from '../../data/deployments.ts'
import { count, plural, sentence, size } from '../../data/format.ts'
import { ONCE, useLive } from '../../data/live.ts'
import { hereWith, useParam } from '../../data/location.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Meter } from '../../ui/figures.tsx'
import { Button, Input, type Values } from '../../ui/form.tsx'
import { Card, Empty, ForOperators, Loaded, Notice, Page } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, Relative, visible, When } from '../../ui/text.tsx'
import { Unregistered } from '../setup/welcome.tsx'
import { BigKeys } from './big-keys.tsx'
import { Report } from './report.tsx'

const TONES = { running: 'info', done: 'good', partial: 'warning', failed: 'critical' } as const

export function BigKeysPage({ deployment }: OfDeployment): VNode {
  const { name, url } = deployment
  const [chosen, choose] = useParam('scan')
  const runs = useLive(read.scans({ deployment: name }), 2000)
  const running = runs.data?.find(({ state }) => state === 'running')
  const latest = runs.data?.find(({ state }) => state === 'done' || state === 'partial')
  const id = chosen ?? latest?.id
  const detail = useLive(id ? read.scan(id) : undefined, ONCE)

  const scan = (values: Values): Promise<void> =>
    write.scan({ deployment: name, match: values.exact('match') }).then(() => choose())
  const ask = (): void =>
    showDialog(
      <FormDialog title="Scan now" submit="Scan" onSubmit={scan}>
        <p>
          The scan sizes every key. It only reads, in small steps, and slows down when Redis does. You can
          stop it.
        </p>
        <Input label="Only keys that match" name="match" class="mono" placeholder="*" />
      </FormDialog>,
    )
  return (
    <Page
      title="Big keys"
      about={
        detail.data && (
          <>
            From the scan that started <Relative at={detail.data.startedAt} />.
          </>
        )
      }
      actions={
        url &&
        !running && (
          <ForOperators>
            <Button class="primary" onClick={ask}>
              Scan now…
            </Button>
          </ForOperators>
        )
      }
    >
      {!url && <Unregistered missing="it cannot be scanned" />}
      <Loaded live={runs}>
        {(all) => (
          <>
            {running && <Progress {...running} />}
            {all[0]?.error && (
              <Notice tone="critical">The latest scan failed: {visible(all[0].error)}</Notice>
            )}
            {id ? (
              <Loaded live={detail}>
                {({ report }) =>
                  report ? (
                    <Report deployment={name} report={report} />
                  ) : (
                    <Empty title="This scan has no report" />
                  )
                }
              </Loaded>
            ) : (
              url && <Unscanned deployment={deployment} />
            )}
            {all.length > 0 && <Runs runs={all} />}
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Unscanned({ deployment: { name, schedule } }: OfDeployment): VNode {
  const sampled = useLive(read.overview({ deployment: name }), 10_000).data?.bigKeys ?? []
  const window = schedule.scanWindow
  return (
    <>
      <Empty title="No scan has finished yet">
        {window
          ? `One runs each day between ${window.from} and ${window.to}, ${window.timeZone}.`
          : 'Scheduled scans are off.'}
      </Empty>
      {sampled.length > 0 && <BigKeys deployment={name} keys={sampled} note="in doctor's sample" />}
    </>
  )
}

function Progress({ id, keys, bytes, fraction }: ScanRun): VNode {
  return (
    <Notice tone="info">
      <div class="spread">
        <span class="row">
          Scanning: {plural(keys, 'key')} and {size(bytes)} so far. <Meter share={fraction} />
        </span>
        <ForOperators>
          <Button class="small" onClick={() => write.stopScan(id)}>
            Stop
          </Button>
        </ForOperators>
      </div>
    </Notice>
  )
}

function Runs({ runs }: { runs: ScanRun[] }): VNode {
  return (
    <Card title="Scans">
      <Table
        label="Scans"
        rows={runs}
        id={({ id }) => id}
        pageSize={5}
        columns={[
          {
            title: 'Started',
            cell: ({ id, state, startedAt }) =>
              state === 'running' || state === 'failed' ? (
                <When at={startedAt} />
              ) : (
                <a href={hereWith({ scan: id })}>
                  <When at={startedAt} />
                </a>
              ),
          },
          { title: 'State', cell: ({ state }) => <Badge tone={TONES[state]}>{sentence(state)}</Badge> },
          {
            title: 'For',
            kind: 'fill',
            minor: true,
            cell: ({ requestedBy }) => visible(requestedBy ?? 'the schedule'),
          },
          { title: 'Keys', figure: (run) => run.keys, format: count },
          { title: 'Memory', figure: (run) => run.bytes, format: size },
          { title: 'Big keys', figure: (run) => run.bigKeys, format: count, minor: true },
        ]}
      />
    </Card>
  )
}
