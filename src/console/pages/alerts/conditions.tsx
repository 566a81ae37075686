import type { VNode } from 'preact'
import type { AlertSettings, Condition } from '../../../server/alerts/schemas.ts'
import { get, read, write } from '../../data/api.ts'
import { rate, sentence } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { confirm, FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Input, type Values } from '../../ui/form.tsx'
import { Card, Empty, Facts, ForOperators, Loaded } from '../../ui/layout.tsx'
import { useButtons } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, visible } from '../../ui/text.tsx'
import { ConditionDialog } from './condition-dialog.tsx'
import { describeCondition } from './metrics.ts'

const STEPS = ['warning', 'critical', 'emergency'] as const

function editTiming(settings: AlertSettings): void {
  const save = (values: Values): Promise<void> => {
    const [warning = 0, critical = 0, emergency = 0] = STEPS.map((step) => values.number(step))
    return write.alertSettings({
      ...settings,
      sustain: values.required('sustain'),
      recover: values.required('recover'),
      absorbedPercent: values.number('absorbedPercent') ?? 0,
      steps: { warning, critical, emergency },
    })
  }
  showDialog(
    <FormDialog title="Timing and severity" submit="Save" onSubmit={save}>
      <div class="fields">
        <Input label="Fires after" name="sustain" required initial={settings.sustain} />
        <Input label="Ends after" name="recover" required initial={settings.recover} />
        <Input
          label="Only notifies from (%)"
          name="absorbedPercent"
          type="number"
          step="any"
          required
          initial={settings.absorbedPercent}
          hint="Absorbed."
        />
      </div>
      <div class="fields">
        {STEPS.map((step) => (
          <Input
            key={step}
            label={`${sentence(step)} from`}
            name={step}
            type="number"
            step="any"
            required
            initial={settings.steps[step]}
            hint="Accesses a second."
          />
        ))}
      </div>
    </FormDialog>,
  )
}

function restoreDefaults({ version }: AlertSettings): void {
  const restore = async (): Promise<void> =>
    write.alertSettings({ ...(await get(read.alertDefaults())), version })
  confirm(
    'Restore the defaults?',
    'The shipped conditions, waits and steps replace all of yours. Channels and silences stay.',
    'Restore',
    restore,
  )
}

function scopeOf({ deployment, match, except, sustain, severity, incident }: Condition): string {
  const parts = [
    deployment && `in ${deployment}`,
    match && `only ${match}`,
    except?.length && `except ${except.join(', ')}`,
    sustain && `after ${sustain}`,
    severity && `at least ${severity}`,
    !incident && 'opens no incident',
  ]
  return visible(parts.filter(Boolean).join('; '))
}

function Settings({ settings }: { settings: AlertSettings }): VNode {
  const { conditions, sustain, recover, steps, absorbedPercent } = settings
  const save = (changed: Condition[]): Promise<void> =>
    write.alertSettings({ ...settings, conditions: changed })
  const edit = (old?: Condition): void =>
    showDialog(
      <ConditionDialog
        condition={old}
        save={(edited) =>
          save(old ? conditions.map((one) => (one === old ? edited : one)) : [...conditions, edited])
        }
      />,
    )
  const remove = (old: Condition): void =>
    confirm(
      `Delete ${visible(old.name)}?`,
      'Alerts that only this condition keeps firing will end.',
      'Delete',
      () => save(conditions.filter((one) => one !== old)),
    )
  const buttons = useButtons<Condition>((condition) => (
    <>
      <Button class="small" label={`Edit ${condition.name}`} onClick={() => edit(condition)}>
        Edit…
      </Button>
      <Button class="small" label={`Delete ${condition.name}`} onClick={() => remove(condition)}>
        Delete…
      </Button>
    </>
  ))
  return (
    <>
      <Card
        title="Conditions"
        actions={
          <ForOperators>
            <Button class="small" onClick={() => restoreDefaults(settings)}>
              Restore defaults…
            </Button>
            <Button class="small" onClick={() => edit()}>
              New condition…
            </Button>
          </ForOperators>
        }
      >
        <Table
          label="Conditions"
          rows={conditions}
          id={({ name }) => name}
          empty={<Empty title="There is no condition, so nothing alerts" />}
          columns={[
            {
              title: 'Name',
              kind: 'wrap',
              cell: ({ name, enabled }) => (
                <>
                  <strong>{visible(name)}</strong> {!enabled && <Badge>Off</Badge>}
                </>
              ),
            },
            {
              title: 'Fires for',
              kind: 'fill',
              cell: (condition) => (
                <div class="lines">
                  <p>{describeCondition(condition)}</p>
                  <p class="muted">{scopeOf(condition)}</p>
                </div>
              ),
            },
            buttons,
          ]}
        />
      </Card>
      <Card
        title="Timing and severity"
        actions={
          <ForOperators>
            <Button class="small" onClick={() => editTiming(settings)}>
              Edit…
            </Button>
          </ForOperators>
        }
      >
        <div class="padded">
          <Facts
            of={{
              Fires: `when a condition has held for ${sustain}`,
              Ends: `when none has held for ${recover}`,
              ...Object.fromEntries(
                STEPS.map((step) => [sentence(step), `from ${rate(steps[step])} on a key`]),
              ),
              Info: `for a key that is at least ${absorbedPercent}% absorbed`,
            }}
          />
        </div>
      </Card>
    </>
  )
}

export function Conditions(): VNode {
  return (
    <Loaded live={useLive(read.alertSettings())}>{(settings) => <Settings settings={settings} />}</Loaded>
  )
}
