import type { Form } from '../../engine/link.ts'
import type { Answer } from '../../engine/overload/call.ts'
import { type CommandSpec, commandSpec, SHAREABLE_READS } from '../../redis/commands.ts'
import type { Method } from '../hooks.ts'
import type { Front } from './front.ts'
import { intentOfMethod, type Single } from './intents.ts'
import { BYTES, doubleParser, type Manner, RAW, reshape, type Shape, shapeOf } from './shapes.ts'
import { type Client, type Options, optionsOf, type Transform, type TypeMapping } from './types.ts'

const MAX_FORMS = 1000

/** A command method as node-redis defines it, unless the application has put its own in its place. */
export function builtinMethod(client: Client, name: string): Method | undefined {
  const method = Reflect.get(client, name)
  return String(method) === String(Reflect.get(client, 'BITCOUNT')) ? method : undefined
}

/** The forms of the shareable reads: a command, the function that finishes its reply, and a type mapping. */
export class Forms {
  readonly manner: Manner
  private readonly front: Front
  /** The transform of the method that is named after each command. */
  private readonly usual = new Map<string, Transform | undefined>()
  private readonly known = new Map<CommandSpec, Map<Transform | undefined, Form[]>>()
  private readonly byId = new Map<string, Form>()

  constructor(front: Front) {
    this.front = front
    for (const name of SHAREABLE_READS) {
      const method = builtinMethod(front.self, name.toUpperCase())
      this.usual.set(name, method && intentOfMethod(method, ['', '0', '0'])?.transform)
    }
    const command = intentOfMethod(Reflect.get(front.self, 'HGETALL'), [''])
    const toMap = (command?.command as { transformReply?: Record<2, Transform> })?.transformReply?.[2]
    const bare = toMap !== undefined && Object.getPrototypeOf(toMap([])) === null
    let parseDouble: Manner['parseDouble'] | undefined
    this.manner = {
      resp3: command?.transform === undefined,
      emptyMap: bare ? () => Object.create(null) : () => ({}),
      parseDouble(text) {
        if (!front.isModern) parseDouble ??= doubleParser(front.specimen)
        return parseDouble ? parseDouble(text) : Number(text.replace('inf', 'Infinity'))
      },
    }
  }

  /** The mapping that the connection decodes by. It takes only the options' own properties. */
  mappingOf(options: Options | undefined): TypeMapping | undefined {
    return options && Object.hasOwn(options, 'typeMapping')
      ? options.typeMapping
      : this.front.defaults?.typeMapping
  }

  /** Undefined for a command that cannot be shared, or whose shape is not certain. */
  of(spec: CommandSpec, { options, transform, parser }: Single): Form | undefined {
    if (!spec.read || parser?.preserve !== undefined || !this.front.knowsDefaults) return undefined
    const mapping = this.mappingOf(options)
    return transform && mapping !== options?.typeMapping ? undefined : this.get(spec, transform, mapping)
  }

  get(
    spec: CommandSpec,
    transform: Transform | undefined,
    mapping: TypeMapping | undefined,
  ): Form | undefined {
    const shape = shapeOf(spec.name, mapping)
    return this.known.get(spec)?.get(transform)?.[shape] ?? this.add(spec, transform, shape, mapping)
  }

  /** By a command's name in any case, with `Buffer` after it for strings as bytes, or by a form's id. */
  named(name: string): Form | undefined {
    const known = this.byId.get(name)
    if (known) return known
    const binary = name.endsWith('Buffer')
    const spec = commandSpec(binary ? name.slice(0, -'Buffer'.length) : name)
    const mapping = binary
      ? Object.fromEntries(Object.entries(RAW).filter(([, type]) => type === Buffer))
      : undefined
    return spec.read && this.get(spec, this.usual.get(spec.name), mapping)
  }

  /** The form under the client's own type mapping. One that asks for bytes is kept if that mapping gives text. */
  asCalled(form: Form): Form {
    const { spec } = form
    const own = this.get(spec, this.usual.get(spec.name), this.mappingOf(optionsOf(this.front.self)))
    return own && (own.binary || !form.binary) ? own : form
  }

  /** What the caller of a command gets for an answer that Heatsink has put together. */
  finish({ raw, strings }: Answer, name: string, { options, transform, parser }: Single): unknown {
    const asDouble = (item: unknown): unknown =>
      Array.isArray(item) ? item.map(asDouble) : item instanceof Buffer ? String(item) : item
    const marked = strings === 'double' && this.manner.resp3 ? asDouble(raw) : raw
    const reply = reshape(
      marked,
      name,
      shapeOf(name, this.mappingOf(options), strings === 'status'),
      this.manner,
    )
    return transform ? transform(reply, parser?.preserve, options?.typeMapping) : reply
  }

  private add(
    spec: CommandSpec,
    transform: Transform | undefined,
    shape: Shape,
    given: TypeMapping | undefined,
  ): Form | undefined {
    if (this.byId.size >= MAX_FORMS) return undefined
    const { name } = spec
    const { manner } = this
    const mapping = given && { ...given }
    const ordinary = transform === this.usual.get(name) && shape <= BYTES
    const form: Form = {
      id: `${name}${shape & BYTES ? 'Buffer' : ''}${ordinary ? '' : `#${this.byId.size}`}`,
      spec: spec as Form['spec'],
      binary: (shape & BYTES) !== 0,
      isPlain: () => transform === undefined,
      keepsArguments: () => true,
      decode(raw) {
        const reply = reshape(raw, name, shape, manner)
        return transform ? transform(reply, undefined, mapping) : reply
      },
    }
    const byTransform = this.known.get(spec) ?? new Map<Transform | undefined, Form[]>()
    const byShape = byTransform.get(transform) ?? []
    byShape[shape] = form
    this.known.set(spec, byTransform.set(transform, byShape))
    this.byId.set(form.id, form)
    return form
  }
}
