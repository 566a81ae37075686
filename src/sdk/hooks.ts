// biome-ignore lint/suspicious/noExplicitAny: a client's methods are its untyped edge
export type Method = (this: any, ...args: any[]) => any

type Methods = Record<string, Method>

/** Replaces methods of one object, and puts them back. */
export class Hooks {
  private readonly target: Methods
  private readonly base: Methods
  /** Where inherited methods are replaced. */
  private readonly holder: Methods
  private readonly undo: (() => void)[] = []

  /**
   * With `many`, hooks live on a prototype of their own. Dozens of added properties would make V8 store the
   * object as a dictionary, which slows every command.
   */
  constructor(target: object, many: boolean) {
    this.target = target as Methods
    this.base = Object.getPrototypeOf(target)
    this.holder = many ? Object.create(this.base) : this.target
    if (!many) return
    Object.setPrototypeOf(target, this.holder)
    this.undo.push(
      () => Object.getPrototypeOf(target) === this.holder && Object.setPrototypeOf(target, this.base),
    )
  }

  /** `under` holds the method underneath. Look it up at each call, so that tracing can still patch the class. */
  add<Name extends string>(name: Name, create: (under: Record<Name, Method>) => Method): void {
    const { target, base } = this
    const own = Object.hasOwn(target, name) ? target[name] : undefined
    const holder = own ? target : this.holder
    const hook = create((own ? { [name]: own } : base) as Record<Name, Method>)
    Object.defineProperty(holder, name, { value: hook, writable: true, configurable: true })
    this.undo.push(() => {
      // If something has wrapped the hook since, it stays where it is and passes everything on.
      if (holder[name] !== hook) return
      if (own) holder[name] = own
      else delete holder[name]
    })
  }

  /** Runs `step` ahead of each call of a method, if the object has it. */
  before(name: string, step: Method): void {
    if (typeof this.target[name] !== 'function') return
    this.add(
      name,
      (under) =>
        function (this: unknown, ...args: unknown[]) {
          step.apply(this, args)
          return (under[name] as Method).apply(this, args)
        },
    )
  }

  restore(): void {
    for (const step of this.undo.splice(0).reverse()) step()
  }
}
