import type { VNode } from 'preact'
import type { Incident, TimelineEntry } from '../../../server/incidents/schemas.ts'
import { read, write } from '../../data/api.ts'
import { fullTime, sentence, span, timeOfDay } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { navigate } from '../../data/location.ts'
import { confirm, FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Form, Input, TextArea, type Values } from '../../ui/form.tsx'
import { Card, ForOperators, Loaded, Page } from '../../ui/layout.tsx'
import { Code, Muted, type Tone, visible, When } from '../../ui/text.tsx'
import { AlertTable } from '../alerts/table.tsx'
import { BeforeAndAfter, Evidence } from './evidence.tsx'
import { IncidentState } from './list.tsx'

const TONES: Record<TimelineEntry['kind'], Tone> = {
  detected: 'warning',
  protected: 'good',
  fired: 'critical',
  escalated: 'critical',
  alerted: 'neutral',
  changed: 'info',
  resolved: 'good',
  closed: 'neutral',
  note: 'info',
}

function saveAsTemplate({ id, rules }: Incident): void {
  const save = async (values: Values): Promise<void> => {
    await write.incidentTemplate(id, {
      name: values.required('name'),
      description: values.text('description'),
    })
    navigate('/policy/templates')
  }
  showDialog(
    <FormDialog title="Save as a policy template" submit="Save" onSubmit={save}>
      <Input label="Name" name="name" required maxLength={200} />
      <Input
        label="Description"
        name="description"
        maxLength={1000}
        hint="Nothing applies until somebody adds the template to the policy."
      />
      <Code text={rules.map((rule) => `- ${JSON.stringify(rule)}`).join('\n')} />
    </FormDialog>,
  )
}

function remove({ id }: Incident): void {
  confirm('Delete this incident?', 'Its timeline, notes and evidence are gone for good.', 'Delete', () =>
    write.removeIncident(id).then(() => navigate('/incidents')),
  )
}

export function IncidentPage({ id }: { id: string }): VNode {
  const incident = useLive(read.incident(id), 3000)
  const { data } = incident
  const actions = data && (
    <>
      <ForOperators>
        {data.state === 'closed' && <Button onClick={() => remove(data)}>Delete…</Button>}
        {data.rules.length > 0 && <Button onClick={() => saveAsTemplate(data)}>Save as template…</Button>}
      </ForOperators>
      <a class="button" href={read.postmortem(id)} download={`postmortem-${id}.md`}>
        Export postmortem
      </a>
    </>
  )
  const about = data && (
    <>
      <IncidentState {...data} /> In {visible(data.deployment)}, from <When at={data.startedAt} />
      {data.endedAt && `, for ${span(data.endedAt - data.startedAt)}`}
    </>
  )
  return (
    <Page
      title={data?.title ?? 'Incident'}
      back={['Incidents', '/incidents']}
      about={about}
      actions={actions}
    >
      <Loaded live={incident}>
        {(shown) => (
          <>
            <Card title="Alerts">
              <AlertTable alerts={shown.alerts} inIncident />
            </Card>
            <div class="columns">
              <Timeline {...shown} />
              <div class="stack">
                <BeforeAndAfter {...shown} />
                <Evidence {...shown} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Timeline({ id, timeline }: Incident): VNode {
  const addNote = (values: Values, form: HTMLFormElement): Promise<void> =>
    write.note(id, values.required('note')).then(() => form.reset())
  return (
    <Card title="Timeline">
      <ol class="timeline">
        {timeline.map(({ id, at, kind, actor, text }) => (
          <li key={id} class={TONES[kind]}>
            <time title={fullTime(at)}>{timeOfDay(at)}</time>
            <div>
              <strong>{sentence(kind)}</strong> {actor && <Muted>by {visible(actor)}</Muted>}
              <p class="prose">{text.split(/\r?\n/).map(visible).join('\n')}</p>
            </div>
          </li>
        ))}
      </ol>
      <ForOperators>
        <div class="padded">
          <Form submit="Add note" onSubmit={addNote}>
            <TextArea
              label="Note"
              name="note"
              rows={2}
              required
              placeholder="What you saw, or what you did"
            />
          </Form>
        </div>
      </ForOperators>
    </Card>
  )
}
