import { noop } from '../../base/noop.ts'
import type { Method } from '../hooks.ts'
import type { Connection, Line, Options, Parser, Queued, Task, Transform } from './types.ts'

/** One command, as node-redis would hand it to a connection. */
export interface Single {
  line: Line
  options: Options | undefined
  transform: Transform | undefined
  /** Set for all but `sendCommand`. */
  parser: Parser | undefined
  /** Set for a script, which node-redis sends again in full if Redis lacks it. */
  script: unknown
  command: unknown
}

export interface Several {
  method: '_executeMulti' | '_executePipeline'
  commands: readonly Queued[]
  rest: unknown[]
  options: Options | undefined
}

export function single(
  line: Line,
  options: Options | undefined,
  transform?: Transform,
  parser?: Parser,
  command?: unknown,
  script?: unknown,
): Single {
  return { line, options, transform, parser, script, command }
}

/** Carries out on a connection what was meant for another. */
export function perform(connection: Connection, intent: Single, options: Options): Promise<unknown> {
  const { line, transform, parser, script, command } = intent
  if (!parser) return connection.sendCommand(line, options)
  return script
    ? connection._executeScript(script, parser, options, transform)
    : connection._executeCommand(command, parser, options, transform)
}

export function performSeveral(
  connection: Connection,
  { method, rest, options }: Several,
  commands: readonly Queued[],
): Promise<unknown[]> {
  return (options ? connection.withCommandOptions(options) : connection)[method](commands, ...rest)
}

const NOTED = Promise.resolve()
let noted: Single | Several | undefined

function note(intent: Single | Several): Promise<void> {
  noted = intent
  return NOTED
}

/** Stands in for a connection, and notes what is asked of it. */
class Listener {
  private readonly options: Options | undefined

  constructor(options?: Options) {
    this.options = options
  }

  withCommandOptions(options: Options): Listener {
    return new Listener(options)
  }

  sendCommand(line: Line, options?: Options): Promise<void> {
    return note(single(line, options))
  }

  _executeCommand(command: unknown, parser: Parser, options?: Options, transform?: Transform): Promise<void> {
    return note(single(parser.redisArgs, options, transform, parser, command))
  }

  _executeScript(script: unknown, parser: Parser, options?: Options, transform?: Transform): Promise<void> {
    return note(single(parser.redisArgs, options, transform, parser, undefined, script))
  }

  _executeMulti(commands: readonly Queued[], ...rest: unknown[]): Promise<void> {
    return note({ method: '_executeMulti', commands, rest, options: this.options })
  }

  _executePipeline(commands: readonly Queued[], ...rest: unknown[]): Promise<void> {
    return note({ method: '_executePipeline', commands, rest, options: this.options })
  }
}

const LISTENER = new Listener() as unknown as Connection

/**
 * A pool, a cluster and a Sentinel client wrap each command in a task that gets a connection later, but a
 * write must evict as it is issued. Running the task against a stand-in tells at once what it will send.
 * Undefined if it does anything else. Never give this a task of the application's.
 */
export function intentOf(task: Task, options?: Options): Single | Several | undefined {
  try {
    return task(LISTENER, options) === NOTED ? noted : undefined
  } catch {
    return undefined
  } finally {
    noted = undefined
  }
}

/** What a command method of any kind of client would send. Undefined if it is not one. */
export function intentOfMethod(method: Method, args: string[]): Single | undefined {
  const listen = (task: Task): unknown => task(LISTENER)
  const receiver = Object.assign(new Listener(), {
    execute: listen,
    _execute: (...given: Task[]) => listen(given.at(-1) as Task),
    _executeWithPolicies: (parser: Parser, ...rest: ((parser: Parser) => Task)[]) =>
      listen(rest.at(-1)?.(parser) as Task),
  })
  noted = undefined
  method.apply(Object.assign(receiver, { _self: receiver }), args)?.catch?.(noop)
  const intent = noted
  noted = undefined
  return intent
}
