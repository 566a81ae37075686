import type { Dump } from './dump.ts'
import { type Fault, RdbError, unknown } from './fault.ts'
import { END_OF_FILE, FORMATS } from './formats.ts'
import { readHeader, refuseTail, verifyChecksum } from './framing.ts'
import { Input, type Steps } from './input.ts'
import { isLz4Dump, readLz4Frame } from './lz4.ts'
import { Memory } from './memory.ts'
import { readName, readShortName } from './strings.ts'
import type { RdbKey, RdbOptions, RdbSummary } from './types.ts'

/** Of a longer key name, only this much is kept. */
const MAX_NAME_BYTES = 64 * 1024

/** Reads one dump, record by record, as its bytes are pushed in. */
export class Parser {
  readonly #input = new Input()
  readonly #steps: Steps<RdbSummary>
  readonly #onKey: (key: RdbKey) => void
  readonly #onStart: RdbOptions['onStart']
  #dump: Dump | undefined
  #type: number | undefined
  /** For a compressed file, the parser of what is inside. */
  #inner: Parser | undefined

  constructor(onKey: (key: RdbKey) => void, onStart: RdbOptions['onStart'], { unpacked = false } = {}) {
    this.#onKey = onKey
    this.#onStart = onStart
    this.#steps = unpacked ? this.#readDump() : this.#readFile()
  }

  push(chunk: Uint8Array): void {
    for (let rest = chunk; rest.length > 0; ) {
      rest = this.#input.fill(rest)
      if (!this.#input.low) this.#steps.next()
    }
  }

  end(): RdbSummary {
    // Parsing finishes only now, and an input that has ended is never low.
    this.#input.ended = true
    return this.#steps.next().value as RdbSummary
  }

  /** The error for a fault that `push` or `end` has just thrown. */
  locate(fault: Fault): RdbError {
    if (this.#inner) return this.#inner.locate(fault)
    const dump = this.#dump
    const type = this.#type
    const { offset, received } = this.#input
    // A truncated file is at fault where it ends, wherever the last read began.
    const at = fault.atEnd ? received : Math.min(offset, received)
    const name = dump && type !== undefined ? FORMATS[dump.magic].entries[type]?.name : undefined
    return new RdbError(fault, { version: dump?.version, type, offset: at }, name)
  }

  *#readFile(): Steps<RdbSummary> {
    const input = this.#input
    if (!isLz4Dump(input)) return yield* this.#readDump()
    const inner = new Parser(this.#onKey, this.#onStart, { unpacked: true })
    this.#inner = inner
    const summed = yield* readLz4Frame(input, (block) => inner.push(block))
    const summary = inner.end()
    if (input.low) yield
    refuseTail(input)
    return { ...summary, verified: summed || summary.verified }
  }

  *#readDump(): Steps<RdbSummary> {
    const input = this.#input
    const dump = readHeader(input)
    this.#dump = dump
    const { oldest, newest } = FORMATS[dump.magic]
    if (dump.version < oldest || dump.version > newest)
      throw unknown(`an unknown version: Heatsink reads ${dump.magic.toUpperCase()} ${oldest} to ${newest}`)
    const keys = yield* this.#readRecords(dump)
    if (keys === 0) this.#start(dump)
    const verified = verifyChecksum(dump)
    if (input.low) yield
    refuseTail(input)
    return { ...dump.info(), keys, verified }
  }

  /** Returns the number of keys. */
  *#readRecords(dump: Dump): Steps<number> {
    const { input } = dump
    const { entries } = FORMATS[dump.magic]
    for (let keys = 0; ; ) {
      if (input.low) yield
      const type = input.byte()
      this.#type = type
      if (type === END_OF_FILE) return keys
      const entry = entries[type]
      if (!entry) {
        input.skip(-1)
        throw unknown('a record of an unknown type, so it is corrupt or from a newer server')
      }
      if (entry.encoding === undefined) {
        const steps = entry.read(dump)
        if (steps) yield* steps
        continue
      }

      if (keys++ === 0) this.#start(dump)
      const nameLength = input.stringHead()
      const name = readShortName(input, nameLength) ?? (yield* readName(input, nameLength, MAX_NAME_BYTES))
      const key: RdbKey = {
        db: dump.db,
        key: name,
        type: entry.name,
        encoding: entry.encoding,
        elements: 0,
        bytes: dump.memory.key(nameLength, dump.expiresAt !== undefined),
        expiresAt: dump.expiresAt,
        idleSeconds: dump.idleSeconds,
        frequency: dump.frequency,
      }
      dump.nameLength = nameLength
      dump.expiresAt = dump.idleSeconds = dump.frequency = undefined
      if (input.low) yield
      const steps = entry.read(dump, key)
      if (steps) yield* steps
      // A key counts only once the file is known to hold all that was skipped.
      if (input.low) yield
      input.take(0)
      this.#onKey(key)
    }
  }

  /** By the first key, the auxiliary fields have named the server. */
  #start(dump: Dump): void {
    const info = dump.info()
    dump.memory = new Memory(info)
    this.#onStart?.(info)
  }
}
