import { defineConfig } from 'tsdown'

// Two builds, so that the library shares no file with the command and never loads it.
export default defineConfig([
  {
    entry: { index: 'src/index.ts', inspect: 'src/inspect/index.ts' },
    format: ['esm', 'cjs'],
    dts: true,
    // Loading all of zod's files took longer than the rest of the import. Bundled, only what is used is there.
    deps: {
      alwaysBundle: (id, importer) => id === 'zod/mini' && !importer?.endsWith('.d.ts'),
      onlyBundle: ['zod'],
    },
    copy: [{ from: 'node_modules/zod/LICENSE', to: 'dist', rename: 'zod.LICENSE' }],
    checks: { legacyCjs: false, pluginTimings: false },
  },
  {
    // The demo looks for its application process beside its own file.
    entry: { 'cli/main': 'src/cli/main.ts', 'cli/app-process': 'src/demo/app-process.ts' },
    outputOptions: { chunkFileNames: 'cli/[name]-[hash].mjs' },
    format: 'esm',
    dts: false,
  },
])
