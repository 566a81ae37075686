import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Condition, Metric } from '../../../server/alerts/schemas.ts'
import { FormDialog } from '../../ui/dialog.tsx'
import { Button, Checkbox, type Choice, Input, Select, TextArea, type Values } from '../../ui/form.tsx'
import { DeploymentSelect } from '../../ui/lists.tsx'
import { METRICS, type Test } from './metrics.ts'
import { SEVERITY_CHOICES } from './severity.tsx'

const SUBJECTS: Choice[] = [
  ['key', 'Keys'],
  ['node', 'Nodes'],
  ['finding', "Doctor's findings"],
]

interface TestsProps {
  legend: string
  list: 'all' | 'any'
  on: Condition['on']
  initial: Test[]
}

function Tests({ legend, list, on, initial }: TestsProps): VNode {
  const [rows, setRows] = useState<Partial<Test>[]>(initial)
  const choices = Object.entries(METRICS).flatMap(([name, [subject, label]]): Choice[] =>
    subject === on ? [[name, label]] : [],
  )
  return (
    <fieldset class="stack tight">
      <legend>{legend}</legend>
      {rows.map((row) => (
        <div key={row} class="test">
          <Select label="Figure" name={`${list}.metric`} choices={choices} initial={row.metric} />
          <Input
            label="Is over"
            name={`${list}.over`}
            type="number"
            min={0}
            step="any"
            required
            initial={row.over}
          />
          <Button onClick={() => setRows(rows.filter((other) => other !== row))}>Remove</Button>
        </div>
      ))}
      <div>
        <Button class="small" onClick={() => setRows([...rows, {}])}>
          Add a test
        </Button>
      </div>
    </fieldset>
  )
}

function conditionOf(values: Values): Condition {
  const tests = (list: string): Test[] =>
    values
      .all(`${list}.metric`)
      .map((metric, index) => ({ metric: metric as Metric, over: Number(values.all(`${list}.over`)[index]) }))
  const on = values.required('on')
  const except = values.lines('except')
  return {
    on,
    name: values.required('name'),
    enabled: values.flag('enabled'),
    incident: values.flag('incident'),
    deployment: values.exact('deployment'),
    match: values.exact('match'),
    except: except.length > 0 ? except : undefined,
    sustain: values.text('sustain'),
    severity: values.text('severity'),
    ...(on === 'finding' ? { level: values.required('level') } : { all: tests('all'), any: tests('any') }),
  } as Condition
}

export function ConditionDialog({
  condition,
  save,
}: {
  condition?: Condition
  save(edited: Condition): Promise<unknown>
}): VNode {
  const [on, setOn] = useState(condition?.on ?? 'key')
  const kept = condition?.on === on ? condition : undefined
  const { all = [{}] as Test[], any = [] } = kept?.on === 'finding' ? {} : (kept ?? {})
  return (
    <FormDialog
      title={condition ? 'Edit condition' : 'New condition'}
      submit="Save"
      wide
      onInput={(values) => setOn(values.required('on') as Condition['on'])}
      onSubmit={(values) => save(conditionOf(values))}
    >
      <div class="fields">
        <Input label="Name" name="name" required initial={condition?.name} />
        <Select label="Watches" name="on" choices={SUBJECTS} initial={on} />
        <DeploymentSelect initial={condition?.deployment} orAll />
      </div>
      {on === 'finding' ? (
        <Select
          label="Level"
          name="level"
          choices={['critical', 'warning']}
          initial={kept?.on === 'finding' ? kept.level : undefined}
        />
      ) : (
        <div key={on} class="form">
          <Tests legend="All of these hold" list="all" on={on} initial={all} />
          <Tests legend="And one of these, if there are any" list="any" on={on} initial={any} />
        </div>
      )}
      <div class="fields">
        <Input
          label="Only matching"
          name="match"
          class="mono"
          placeholder="*"
          initial={condition?.match}
          hint="A glob over the key, node or finding."
        />
        <TextArea
          label="Except"
          name="except"
          class="mono"
          rows={1}
          initial={condition?.except?.join('\n')}
          hint="One glob on each line."
        />
        <Input
          label="Must hold for"
          name="sustain"
          placeholder="the general time"
          initial={condition?.sustain}
        />
        <Select
          label="Least severity"
          name="severity"
          choices={[['', 'By its rate'], ...SEVERITY_CHOICES]}
          initial={condition?.severity}
        />
      </div>
      <div class="fields">
        <Checkbox label="On" name="enabled" initial={condition?.enabled ?? true} />
        <Checkbox label="Opens an incident" name="incident" initial={condition?.incident ?? true} />
      </div>
    </FormDialog>
  )
}
