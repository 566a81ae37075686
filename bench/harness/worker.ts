// The entry point of every child process. A job that throws ends the process, which fails its case.
type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>

let methods: Methods = {
  async start(options) {
    const job = await import(new URL(`../jobs/${process.argv[2]}.mjs`, import.meta.url).href)
    methods = await job.start(options)
    return Object.keys(methods)
  },
}

process.on('message', async ({ method, args }: { method: string; args: unknown[] }) => {
  process.send?.({ result: await methods[method]?.(...args) })
})
process.on('disconnect', () => process.exit())
