import type { Form } from '../../engine/link.ts'
import { type CommandSpec, commandSpec, type ReadSpec } from '../../redis/commands.ts'
import type { Key } from '../../redis/key.ts'
import type { Command, CommandClass } from './types.ts'

const MAX_FORMS = 1000

/** The connection state that decides the shape of a reply for this key. */
type ContextOf = (key: Key) => unknown

class IoredisForm implements Form {
  readonly id: string
  readonly spec: CommandSpec & { read: ReadSpec }
  readonly binary: boolean
  /** Never sent: it lends the client's own decoding. */
  private readonly decoder: Command
  private readonly transformers: Record<string, unknown>
  private readonly rewriters: Record<string, unknown>
  private readonly contextOf: ContextOf

  constructor(Command: CommandClass, name: string, binary: boolean, contextOf: ContextOf) {
    this.id = binary ? `${name}Buffer` : name
    this.spec = commandSpec(name) as Form['spec']
    this.binary = binary
    this.decoder = new Command(name, [], { replyEncoding: binary ? null : 'utf8' })
    this.transformers = Command._transformer.reply
    this.rewriters = Command._transformer.argument
    this.contextOf = contextOf
  }

  isPlain(): boolean {
    return (
      !this.transformers[this.decoder.name] && !this.transformers[this.spec.name] && this.keepsArguments()
    )
  }

  keepsArguments(): boolean {
    return !this.rewriters[this.decoder.name] && !this.rewriters[this.spec.name]
  }

  decode(raw: unknown, key: Key): unknown {
    if (!this.isPlain()) this.decoder.setReplyContext?.(this.contextOf(key))
    return this.decoder.transformReply(raw)
  }
}

/** The forms of the shareable reads. Case matters: `call('HGETALL')` gives an array, `hgetall()` an object. */
export class Forms {
  private readonly text = new Map<string, Form>()
  private readonly binary = new Map<string, Form>()
  private readonly Command: CommandClass
  private readonly contextOf: ContextOf

  constructor(Command: CommandClass, contextOf: ContextOf) {
    this.Command = Command
    this.contextOf = contextOf
  }

  /** Undefined for a command that cannot be shared, or whose arguments the application has ioredis rewrite. */
  get(name: string, binary: boolean): Form | undefined {
    const forms = binary ? this.binary : this.text
    const known = forms.get(name)
    if (known || forms.size >= MAX_FORMS) return known
    const spec = commandSpec(name)
    const { argument } = this.Command._transformer
    if (!spec.read || argument[name] || argument[spec.name]) return undefined
    const form = new IoredisForm(this.Command, name, binary, this.contextOf)
    forms.set(name, form)
    return form
  }
}
