#!/usr/bin/env node
// Only arguments are declared here. Each command's code loads when it runs, so --help stays quick.
import { createRequire } from 'node:module'
import { Command } from 'commander'
import { declareCopies } from './copies/declare.ts'
import { declareDemo } from './demo/declare.ts'
import { declareDoctor } from './doctor/declare.ts'
import { declareDrill } from './drill/declare.ts'
import { declarePolicy } from './policy/declare.ts'
import { declareProxy } from './proxy/declare.ts'
import { declarePrune } from './prune/declare.ts'
import { declareScan } from './scan/declare.ts'
import { declareServe } from './serve/declare.ts'
import { declareSplit } from './split/declare.ts'
import { declareTop } from './top/declare.ts'

const { version, description } = createRequire(import.meta.url)('../../package.json')

const program = new Command('heatsink').description(description).version(version)

declareDemo(program)
declareScan(program)
declareTop(program)
declareDoctor(program)
declareSplit(program)
declarePrune(program)
declareCopies(program)
declareProxy(program)
declareServe(program)
declarePolicy(program)
declareDrill(program)

// A reader that has seen enough, such as `head`, is not a failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (error.code !== 'EPIPE') throw error
  })
}

try {
  await program.parseAsync()
} catch (error) {
  console.error(`error: ${(error as Error).message}`)
  process.exitCode = 1
}
