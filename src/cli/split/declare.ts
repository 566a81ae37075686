import type { Command } from 'commander'

export function declareSplit(_program: Command): void {}
