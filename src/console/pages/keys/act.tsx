import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { FleetKey } from '../../../server/fleet/schemas.ts'
import type { ActionKind, NewAction } from '../../../server/policy/schemas.ts'
import { write } from '../../data/api.ts'
import { count, rate, sentence, timeOfDay } from '../../data/format.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, type Choice, Input, Select, type Values } from '../../ui/form.tsx'
import { Notice } from '../../ui/layout.tsx'
import { Name, visible } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'

export interface Target {
  deployment: string
  key: string
  live: FleetKey | null
}

type Own<Action> = Action extends NewAction
  ? Omit<Action, 'deployment' | 'key' | 'match' | 'service' | 'for'>
  : never
type Settings = Own<NewAction>
type Over = 'reject' | 'wait' | 'degrade'

export const LENGTHS: Choice[] = [
  ['15m', '15 minutes'],
  ['1h', '1 hour'],
  ['4h', '4 hours'],
  ['24h', '24 hours'],
]
export const OVER_LIMIT: Choice[] = [
  ['reject', 'Fail at once'],
  ['wait', 'Wait in a queue'],
  ['degrade', 'Get a stale value or fallback'],
]

/** A made-up answer can be worse than none, so it is not the default. */
const ANSWERS: Choice[] = [
  ['fail', 'Fail'],
  ['nil', 'Get nil'],
  ['text', 'Get a fallback'],
]

/** What the dialog starts with, or what `values` hold once somebody has typed. */
function settingsOf(kind: ActionKind, { live }: Target, values?: Values): Settings {
  const maxStale = values ? values.required('maxStale') : (live?.suggestion?.maxStale ?? '1s')
  if (kind === 'cache') return { kind, maxStale }
  if (kind === 'copy') return { kind, maxStale, copies: values?.number('copies') ?? 'auto' }
  if (kind === 'degrade') {
    const answer = values?.text('answer')
    return {
      kind,
      fallback: answer === 'text' ? (values?.exact('fallback') ?? '') : answer === 'nil' ? null : undefined,
    }
  }
  const reaching = live?.redisPerSec ?? 2000
  const half = Math.max(100, Number((reaching / 2).toPrecision(2)))
  return {
    kind,
    perSecond: values ? (values.number('perSecond') ?? 0) : half,
    over: (values?.text('over') ?? 'reject') as Over,
  }
}

function consequenceOf(settings: Settings, { live }: Target): string {
  if (settings.kind === 'cache' || settings.kind === 'copy') {
    const source =
      settings.kind === 'cache'
        ? "each process's memory"
        : 'copies on other nodes, which are written to Redis'
    return `Reads are answered from ${source}, and may be up to ${settings.maxStale || '…'} old. Writes still go to Redis. Do not use this where a stale answer is wrong, such as a balance or a lock.`
  }
  if (settings.kind === 'degrade') {
    const answer = settings.fallback === null ? 'nil, as if the key were missing' : 'the fallback'
    const otherwise =
      settings.fallback === undefined
        ? 'it fails with DEGRADED'
        : `GET, MGET and HGET get ${answer}, and other reads fail`
    return `No read reaches Redis. It gets the last known value, a loader's or the application's own fallback, where there is one. Otherwise ${otherwise}. Writes still go to Redis.`
  }
  const fate = {
    reject: 'fail with RATE_LIMITED',
    wait: 'wait, and fail if they would wait for more than a second',
    degrade: 'get the last known value or a fallback if they are reads, and otherwise fail',
  }[settings.over ?? 'reject']
  const now = live ? ` Now ${rate(live.redisPerSec)} reach Redis.` : ''
  return `Calls beyond ${count(settings.perSecond)} a second, over the whole fleet, ${fate}. Writes count too, and reads from memory do not.${now}`
}

function fieldsOf(settings: Settings): ComponentChildren {
  if (settings.kind === 'degrade')
    return (
      <>
        <Select label="Reads with no other answer" name="answer" choices={ANSWERS} />
        {typeof settings.fallback === 'string' && (
          <Input label="Fallback" name="fallback" class="mono" hint="The text that Redis would hold." />
        )}
      </>
    )
  if (settings.kind === 'limit')
    return (
      <>
        <Input
          label="Calls a second"
          name="perSecond"
          type="number"
          min={1}
          required
          initial={settings.perSecond}
        />
        <Select label="Calls over the limit" name="over" choices={OVER_LIMIT} />
      </>
    )
  return (
    <>
      <Input
        label="Oldest answer"
        name="maxStale"
        required
        initial={settings.maxStale}
        hint="Such as 500ms, 1s or 2m."
      />
      {settings.kind === 'copy' && (
        <Input
          label="Copies"
          name="copies"
          type="number"
          min={2}
          placeholder="follow demand"
          hint="The original included."
        />
      )}
    </>
  )
}

function ActionDialog({ kind, target }: { kind: ActionKind; target: Target }): VNode {
  const { deployment, key, live } = target
  const [settings, setSettings] = useState(settingsOf(kind, target))
  const harms = kind === 'limit' || kind === 'degrade'
  const act = async (values: Values): Promise<void> => {
    const action = await write.act({
      ...settingsOf(kind, target, values),
      ...(live?.hidden ? { match: values.exact('match') } : { key }),
      deployment,
      service: values.exact('service'),
      for: values.required('for'),
    })
    const { id, until, warnings } = action
    toast([`${sentence(kind)} is on until ${timeOfDay(until)}.`, ...warnings.map(visible)].join(' '), {
      tone: warnings.length > 0 ? 'warning' : 'good',
      about: id,
      undo: () => write.undo(id),
    })
  }
  const services = (live?.callers ?? []).map(({ service }): Choice => [service, visible(service)])
  return (
    <FormDialog
      title={`${sentence(kind)} ${live?.hidden ? 'these keys' : 'this key'}`}
      submit={sentence(kind)}
      danger={harms}
      onInput={(values) => setSettings(settingsOf(kind, target, values))}
      onSubmit={act}
    >
      {live?.hidden ? (
        <Input
          label="Keys"
          name="match"
          class="mono"
          required
          initial={key.replace(/\{\w+\}/g, '*')}
          hint="The name is hidden, so this applies to every key that the glob matches."
        />
      ) : (
        <Name text={key} />
      )}
      <div class="fields">{fieldsOf(settings)}</div>
      <div class="fields">
        <Select label="Ends after" name="for" choices={LENGTHS} initial="1h" />
        <Select label="Service" name="service" choices={[['', 'All'], ...services]} />
      </div>
      <Notice tone={harms ? 'warning' : 'info'}>
        {consequenceOf(settings, target)} You can undo it at any time.
      </Notice>
    </FormDialog>
  )
}

interface ActionButtonProps {
  kind: ActionKind
  target: Target
  inRow?: boolean
  primary?: boolean
}

export function ActionButton({ kind, target, inRow, primary }: ActionButtonProps): VNode {
  return (
    <Button
      class={inRow ? 'small' : primary ? 'primary' : undefined}
      label={inRow ? `${sentence(kind)} ${visible(target.key)}` : undefined}
      onClick={() => showDialog(<ActionDialog kind={kind} target={target} />)}
    >
      {sentence(kind)}…
    </Button>
  )
}
