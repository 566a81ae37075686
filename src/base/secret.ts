import { readFileSync } from 'node:fs'
import { HeatsinkError } from './errors.ts'

/** The variable `name`, or the file that `<name>_FILE` names, as containers mount secrets. */
export function secretFromEnv(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const file = env[`${name}_FILE`]
  if (!file) return env[name] || undefined
  if (env[name])
    throw new HeatsinkError('INVALID_ARGUMENT', `Both ${name} and ${name}_FILE are set; keep one.`)
  let text: string
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  } catch (error) {
    throw new HeatsinkError('BAD_FILE', `Cannot read ${name}_FILE: ${(error as Error).message}`)
  }
  const secret = text.replace(/^[\r\n]+|[\r\n]+$/g, '')
  if (secret === '') throw new HeatsinkError('BAD_FILE', `${name}_FILE names an empty file: ${file}`)
  return secret
}
