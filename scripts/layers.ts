// Checks that imports in src/ point only down the layers. Usage: tsx scripts/layers.ts [folder]
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import ts from 'typescript'

/** Top first. Folders on one line may not import each other. */
const LAYERS = [
  ['cli'],
  ['console'],
  ['demo', 'drill'],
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
const MAY_IMPORT_A_CLIENT = ['cli', 'demo', 'drill', 'inspect']
const RUNS_IN_A_BROWSER = ['console', 'base']

const source = process.argv[2] ?? 'src'
const folderOf = (file: string) => file.split(sep)[0] as string
const depthOf = (folder: string) => LAYERS.findIndex((layer) => layer.includes(folder))

/** What a file imports for its types alone, which leaves nothing in a bundle. */
function typeImportsOf(file: string, text: string): Set<number> {
  const { statements } = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true)
  const imports = statements.filter(ts.isImportDeclaration)
  return new Set(
    imports
      .filter(({ importClause }) => importClause?.phaseModifier === ts.SyntaxKind.TypeKeyword)
      .map(({ moduleSpecifier }) => moduleSpecifier.getStart()),
  )
}

function* faultsIn(file: string): Generator<string> {
  const folder = folderOf(file)
  if (depthOf(folder) < 0) yield `${folder} has no layer in scripts/layers.ts`
  const text = readFileSync(join(source, file), 'utf8')
  const types = folder === 'console' ? typeImportsOf(file, text) : undefined
  for (const { fileName, pos } of ts.preProcessFile(text).importedFiles) {
    if (fileName.endsWith('/package.json')) continue
    if (fileName.startsWith('.')) {
      const target = folderOf(join(dirname(file), fileName))
      if (target !== folder && depthOf(target) <= depthOf(folder))
        yield `${folder} may not import ${fileName}`
      else if (types && !types.has(pos) && !RUNS_IN_A_BROWSER.includes(target))
        yield `${folder} may import only types from ${fileName}`
    } else if (CLIENT_PACKAGE.test(fileName) && !MAY_IMPORT_A_CLIENT.includes(folder)) {
      yield `${folder} may not import the client ${fileName}`
    }
  }
}

for (const file of readdirSync(source, { recursive: true, encoding: 'utf8' }).sort()) {
  if (!/\.tsx?$/.test(file)) continue
  for (const fault of faultsIn(file)) {
    console.error(`${join(source, file)}: ${fault}`)
    process.exitCode = 1
  }
}
