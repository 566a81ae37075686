// Checks that imports in src/ point only down the layers. Usage: tsx scripts/layers.ts [folder]
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import ts from 'typescript'

/** Top first. Folders on one line may not import each other. */
const LAYERS = [
  ['cli'],
  ['console'],
  ['demo'],
  ['index.ts'],
  ['server', 'proxy', 'sdk'],
  ['inspect', 'structures', 'loader', 'agent'],
  ['engine'],
  ['detect'],
  ['policy'],
  ['redis'],
  ['base'],
]

/** The library works on the application's own client, whichever version that is. */
const CLIENT_PACKAGE = /^(ioredis|iovalkey|redis|@redis\/client)(\/|$)/
const MAY_IMPORT_A_CLIENT = ['cli', 'demo', 'inspect']

const source = process.argv[2] ?? 'src'
const folderOf = (file: string) => file.split(sep)[0] as string
const depthOf = (folder: string) => LAYERS.findIndex((layer) => layer.includes(folder))

function* faultsIn(file: string): Generator<string> {
  const folder = folderOf(file)
  if (depthOf(folder) < 0) yield `${folder} has no layer in scripts/layers.ts`
  for (const { fileName } of ts.preProcessFile(readFileSync(join(source, file), 'utf8')).importedFiles) {
    if (fileName.endsWith('/package.json')) continue
    if (fileName.startsWith('.')) {
      const target = folderOf(join(dirname(file), fileName))
      if (target !== folder && depthOf(target) <= depthOf(folder))
        yield `${folder} may not import ${fileName}`
    } else if (CLIENT_PACKAGE.test(fileName) && !MAY_IMPORT_A_CLIENT.includes(folder)) {
      yield `${folder} may not import the client ${fileName}`
    }
  }
}

for (const file of readdirSync(source, { recursive: true, encoding: 'utf8' }).sort()) {
  if (!file.endsWith('.ts')) continue
  for (const fault of faultsIn(file)) {
    console.error(`${join(source, file)}: ${fault}`)
    process.exitCode = 1
  }
}
