import type { Link } from '../../engine/link.ts'
import type { Kit } from '../admission.ts'
import { asParsed } from './answers.ts'
import type { IoredisLink } from './link.ts'
import { onSettled, resolveWith } from './settle.ts'
import type { Client, Command } from './types.ts'

export function kitOf(tap: Pick<Kit<Command>, 'specOf' | 'formOf'>, link: IoredisLink): Kit<Command> {
  return {
    seesRaw: true,
    specOf: (command) => tap.specOf(command),
    formOf: (command) => tap.formOf(command),
    resolve: resolveWith,
    answer: (command, answer, key) => command.resolve(asParsed(answer, link.connectionFor(key))),
    forward: (command, via) => clientOf(via).sendCommand(command),
    onSettled,
    unlink(command) {
      command.name = 'unlink'
    },
  }
}

export function clientOf(dedicated: Link): Client {
  return (dedicated as IoredisLink).client
}
