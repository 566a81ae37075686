import type { VNode } from 'preact'
import type { PolicyDocument, PolicyTemplate } from '../../../server/policy/schemas.ts'
import { read, write } from '../../data/api.ts'
import { useLive } from '../../data/live.ts'
import { navigate } from '../../data/location.ts'
import { confirm } from '../../ui/dialog.tsx'
import { Button } from '../../ui/form.tsx'
import { Card, ForOperators, Loaded } from '../../ui/layout.tsx'
import { Code, visible } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'
import { addRules } from './add-rules.ts'
import { draft } from './draft.ts'

function addToEditor(template: PolicyTemplate, current: PolicyDocument): void {
  const edit = draft.value ?? { text: current.text, baseVersion: current.version }
  const text = addRules(edit.text, template)
  if (text === undefined)
    throw new Error("The policy's rules are not a list with one dash for each. Copy the template into it.")
  draft.set({ ...edit, text })
  navigate('/policy')
  toast('The rules are in the editor. Fit their globs to your keys, then apply them.')
}

function remove({ id, name }: PolicyTemplate): void {
  confirm(`Delete ${visible(name)}?`, 'Rules that were taken from it stay in the policy.', 'Delete', () =>
    write.removeTemplate(id),
  )
}

export function Templates({ current }: { current: PolicyDocument }): VNode {
  return (
    <Loaded live={useLive(read.templates())}>
      {(templates) => (
        <div class="columns">
          {templates.map((template) => (
            <Card
              key={template.id}
              title={visible(template.name)}
              note={template.createdBy && `saved by ${visible(template.createdBy)}`}
              actions={
                <ForOperators>
                  {!template.shipped && (
                    <Button class="small" onClick={() => remove(template)}>
                      Delete…
                    </Button>
                  )}
                  <Button class="small" onClick={() => addToEditor(template, current)}>
                    Add to the editor
                  </Button>
                </ForOperators>
              }
            >
              <div class="padded stack tight">
                <p>{visible(template.description)}</p>
                <Code text={template.text} />
              </div>
            </Card>
          ))}
        </div>
      )}
    </Loaded>
  )
}
