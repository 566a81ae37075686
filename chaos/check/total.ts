import type { Operation } from '../history.ts'
import type { Findings } from './findings.ts'
import { Floor } from './floor.ts'

/** Errors that say that the command did not run. After any other, it may have. */
const NOT_RUN = /^(OOM|UPSTREAM_DOWN|TRYAGAIN)\b/

/** A sum of increments. It holds all that were acknowledged, less what a failover took, and none twice. */
export class Total {
  private readonly name: string
  private readonly findings: Findings
  private readonly acknowledged = new Floor()
  private attempted = 0
  private lost = 0

  constructor(name: string, findings: Findings) {
    this.name = name
    this.findings = findings
  }

  begin(units: number): void {
    this.attempted += units
  }

  end({ start, at, error }: Operation, units: number): void {
    if (error === undefined) this.acknowledged.raise({ start, at, value: this.sum + units })
    else if (NOT_RUN.test(error)) this.attempted -= units
  }

  lose(units: number): void {
    this.lost += units
  }

  read(start: number, value: number): void {
    const least = this.acknowledged.before(start) - this.lost
    const detail = `${this.name} was ${value}, and not from ${least} to ${this.attempted}`
    if (!(value >= least)) this.findings.add('total-too-low', start, detail)
    if (value > this.attempted) this.findings.add('total-too-high', start, detail)
  }

  private get sum(): number {
    return this.acknowledged.latest?.value ?? 0
  }
}
