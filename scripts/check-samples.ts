// Type-checks the manual's TypeScript samples against the source. Usage: tsx scripts/check-samples.ts [page.md...]
import { readdirSync, readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import ts from 'typescript'

const given = process.argv.slice(2)
const manual = readdirSync('docs').filter((name) => name.endsWith('.md'))
const pages = given.length > 0 ? given : ['README.md', ...manual.map((name) => `docs/${name}`)]

/** Each sample is a module of its own, padded so that its line numbers are those of its page. */
const samples = new Map<string, { page: string; code: string }>()
for (const page of pages) {
  const text = readFileSync(page, 'utf8')
  for (const { index, 1: code } of text.matchAll(/^ *```(?:ts|typescript)\n(.*?)^ *```/gms)) {
    const padding = '\n'.repeat(text.slice(0, index).split('\n').length)
    samples.set(resolve(`docs/sample-${samples.size}.ts`), { page, code: `${padding}${code}\nexport {}` })
  }
}

const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile)
const options: ts.CompilerOptions = {
  ...ts.parseJsonConfigFileContent(config, ts.sys, '.').options,
  paths: {
    'redis-heatsink': [resolve('src/index.ts')],
    'redis-heatsink/inspect': [resolve('src/inspect/index.ts')],
  },
}
const host = ts.createCompilerHost(options)
host.readFile = (file) => samples.get(file)?.code ?? ts.sys.readFile(file)
const surroundings = resolve('scripts/sample-surroundings.ts')
const program = ts.createProgram([surroundings, ...samples.keys()], options, host)

for (const name of [surroundings, ...samples.keys()]) {
  const file = program.getSourceFile(name) as ts.SourceFile
  for (const fault of [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]) {
    const line = file.getLineAndCharacterOfPosition(fault.start ?? 0).line + 1
    const message = ts.flattenDiagnosticMessageText(fault.messageText, '\n')
    console.error(`${samples.get(name)?.page ?? name}:${line}: ${message}`)
    process.exitCode = 1
  }
}
