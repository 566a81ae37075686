import { HeatsinkError } from '../../base/errors.ts'

const REMEDIES = {
  truncated: 'Copy the dump again once the server has finished writing it.',
  corrupt: 'Copy the dump again in binary mode, or save a new one.',
  unknown: 'If the server can load this dump, scan the server itself, or update Heatsink.',
}

/** Thrown where damage is found. `readRdb` adds the place and turns it into an `RdbError`. */
export class Fault extends Error {
  readonly remedy: string
  readonly atEnd: boolean

  constructor(message: string, remedy: string, atEnd = false) {
    super(message)
    this.remedy = remedy
    this.atEnd = atEnd
  }
}

export const truncated = (): Fault => new Fault('The dump is truncated', REMEDIES.truncated, true)
export const corrupt = (cause: string): Fault => new Fault(`The dump is corrupt: ${cause}`, REMEDIES.corrupt)
export const unknown = (cause: string): Fault => new Fault(`The dump has ${cause}`, REMEDIES.unknown)

export interface Place {
  /** Absent if the header was not understood. */
  version?: number
  /** The type byte of the record being read. Absent in the header. */
  type?: number
  offset: number
}

/** A dump that cannot be read to its end. */
export class RdbError extends HeatsinkError implements Place {
  readonly version?: number
  readonly type?: number
  readonly offset: number

  constructor(fault: Fault, { version, type, offset }: Place, typeName = 'unknown') {
    const record = type === undefined ? 'in the header' : `type ${type} [${typeName}]`
    const place = `RDB version ${version ?? 'unknown'}, ${record}, offset ${offset}`
    super('BAD_FILE', `${fault.message} (${place}). ${fault.remedy}`)
    this.version = version
    this.type = type
    this.offset = offset
  }
}
