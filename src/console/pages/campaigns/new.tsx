import type { VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import type { CampaignPlan, NewCampaign } from '../../../server/campaigns/schemas.ts'
import { tryOut, write } from '../../data/api.ts'
import { navigate } from '../../data/location.ts'
import { now } from '../../data/time.ts'
import { closeDialog, Dialog } from '../../ui/dialog.tsx'
import { Form, Input, Select, TextArea, type Values } from '../../ui/form.tsx'
import { DeploymentSelect } from '../../ui/lists.tsx'
import { OVER_LIMIT } from '../keys/act.tsx'
import { Plan } from './plan.tsx'

const HOUR = 3_600_000

/** As a datetime-local field holds it. */
function localTime(at: number): string {
  return new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 16)
}

function campaignOf(values: Values): NewCampaign {
  return {
    name: values.required('name'),
    deployment: values.exact('deployment'),
    keys: values.exact('keys') ?? '',
    peakPerSec: values.number('peakPerSec') ?? 0,
    startsAt: Date.parse(values.required('startsAt')),
    endsAt: Date.parse(values.required('endsAt')),
    maxStale: values.text('maxStale') ?? null,
    warmBefore: values.text('warmBefore'),
    overLimit: values.text('overLimit') as NewCampaign['overLimit'],
  }
}

/** Submitting first shows the plan, and then creates it. Any edit in between asks for the plan again. */
export function NewCampaignDialog(): VNode {
  const [plan, setPlan] = useState<CampaignPlan>()
  const edits = useRef(0)
  const onInput = (): void => {
    edits.current++
    setPlan(undefined)
  }
  const submit = async (values: Values): Promise<void> => {
    if (plan) return navigate(`/campaigns/${(await write.campaign(campaignOf(values))).id}`)
    const asked = edits.current
    const planned = await tryOut.campaign(campaignOf(values))
    if (asked === edits.current) setPlan(planned)
  }
  const start = Math.ceil(now() / HOUR + 1) * HOUR
  const zone = `In ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`
  return (
    <Dialog title="New campaign" wide>
      <Form
        submit={plan ? 'Create' : 'Show the plan'}
        onSubmit={submit}
        onInput={onInput}
        onCancel={closeDialog}
      >
        <div class="fields">
          <Input label="Name" name="name" required maxLength={200} />
          <DeploymentSelect />
        </div>
        <TextArea
          label="Keys"
          name="keys"
          class="mono"
          required
          hint="One on each line, as Redis stores them."
        />
        <div class="fields">
          <Input
            label="Starts"
            name="startsAt"
            type="datetime-local"
            required
            initial={localTime(start)}
            hint={zone}
          />
          <Input
            label="Ends"
            name="endsAt"
            type="datetime-local"
            required
            initial={localTime(start + 2 * HOUR)}
          />
          <Input label="Warm up before" name="warmBefore" initial="10m" />
        </div>
        <div class="fields">
          <Input
            label="Expected peak"
            name="peakPerSec"
            type="number"
            min={1}
            required
            hint="A second, on the busiest key."
          />
          <Input
            label="Oldest answer"
            name="maxStale"
            placeholder="never stale"
            hint="Such as 1s. Caching and copies need it."
          />
          <Select
            label="Calls over the limit"
            name="overLimit"
            choices={[['', 'As the plan advises'], ...OVER_LIMIT]}
          />
        </div>
        <div aria-live="polite">
          {plan && (
            <fieldset>
              <legend>The plan</legend>
              <Plan plan={plan} />
            </fieldset>
          )}
        </div>
      </Form>
    </Dialog>
  )
}
