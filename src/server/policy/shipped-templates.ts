/** Starting points. Their globs and figures are examples, for each team to replace. */
export const SHIPPED_TEMPLATES: { id: string; name: string; description: string; text: string }[] = [
  {
    id: 'product-details',
    name: 'Product details',
    description: 'Pages that many people read at once, and that may be a few seconds old.',
    text: `rules:
  # What a buyer is charged must never be old.
  - match: "product:price:*"
    exact: true
  - match: "product:detail:*"
    maxStale: 5s
    copies: auto
    # If Redis fails, an old page is better than none.
    staleIfError: 5m
`,
  },
  {
    id: 'dictionaries',
    name: 'Dictionaries',
    description: 'Small tables that every request reads and that seldom change: regions, settings, flags.',
    text: `rules:
  - match: "dict:*"
    # A write reaches memory within a network hop. This is the bound if tracking fails.
    maxStale: 1m
    pin: true
    staleIfError: 1h
`,
  },
  {
    id: 'flash-sales',
    name: 'Flash sales',
    description: 'The offer is read from memory, while stock and orders stay exact and take turns.',
    text: `rules:
  - match: "sale:stock:*"
    exact: true
    limit: { perSecond: 20000, scope: fleet, over: wait, maxWait: 200ms }
  - match: "sale:order:*"
    exact: true
  - match: "sale:item:*"
    maxStale: 1s
    pin: true
    copies: auto
    staleIfError: 1m
    limit: { perSecond: 50000, scope: fleet, over: degrade }
`,
  },
  {
    id: 'leaderboards',
    name: 'Leaderboards',
    description:
      'Pages of a ranking are read from memory, and nobody reads or deletes the whole of one at once.',
    text: `rules:
  - match: "leaderboard:*"
    # Each write evicts the pages. For a board with constant writes, use sink.leaderboard().
    maxStale: 2s
    guard: { maxElements: 1000, unlink: true }
`,
  },
]
