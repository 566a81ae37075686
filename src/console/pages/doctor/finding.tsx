import type { VNode } from 'preact'
import type { Finding } from '../../../server/watch/schemas.ts'
import { sentence } from '../../data/format.ts'
import { Badge, Code, KeyLink, Muted, Name, visible } from '../../ui/text.tsx'

interface Step {
  advice: string
  command?: string
  rule?: string
}

function Advice({ advice, command, rule }: Step): VNode {
  return (
    <div class="stack tight">
      <p>{visible(advice)}</p>
      {rule && <Code text={rule} />}
      {command && <Code text={command} />}
    </div>
  )
}

export function Steps({ steps }: { steps: Step[] }): VNode | null {
  if (steps.length === 0) return null
  return (
    <ol class="steps">
      {steps.map((step) => (
        <li key={step.advice}>
          <Advice {...step} />
        </li>
      ))}
    </ol>
  )
}

export function Avoid({ text }: { text: string }): VNode {
  return (
    <p>
      <strong class="toned warning">Avoid:</strong> {visible(text)}
    </p>
  )
}

export function FindingItem({ deployment, finding }: { deployment: string; finding: Finding }): VNode {
  const { kind, severity, summary, key, hidden, node, evidence, remedy, rule, command, afterwards, avoid } =
    finding
  // The remedy ends with the rule or the command, which gets a block of its own here.
  const advice = remedy
    .replace(rule?.trim() ?? command ?? '', '')
    .trim()
    .replace(/\n/g, ' ')
  return (
    <li class="stack tight">
      <div class="row">
        <Badge tone={severity}>{sentence(severity)}</Badge>
        <h3>{sentence(kind)}</h3>
        {key !== undefined && (hidden ? <Name text={key} /> : <KeyLink deployment={deployment} name={key} />)}
        <Muted>{node === 'agents' ? 'seen by agents' : `on ${visible(node)}`}</Muted>
      </div>
      <p>{visible(summary)}</p>
      <div class="columns">
        <div class="stack tight">
          <h4>Evidence</h4>
          <ul>
            {evidence.map((line) => (
              <li key={line}>{visible(line)}</li>
            ))}
          </ul>
        </div>
        <div class="stack tight">
          <h4>Do this first</h4>
          <Advice advice={advice} rule={rule} command={command} />
          <Avoid text={avoid} />
          {afterwards && afterwards.length > 0 && (
            <details>
              <summary>Lasting remedies, cheapest first</summary>
              <Steps steps={afterwards} />
            </details>
          )}
        </div>
      </div>
    </li>
  )
}
