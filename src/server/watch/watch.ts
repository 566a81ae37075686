import type { BigKey, Finding, NodeEvidence, NodeLoad } from './schemas.ts'

/*
 * GET  /api/overview?deployment=                    Overview
 * GET  /api/key?deployment=&key=&from=&to=          KeyDetail (the last 15 minutes by default)
 * GET  /api/history?deployment=&node=&from=&to=     DeploymentPoint[]; /api/history/node gives NodePoint[]
 * GET  /api/doctor?deployment=                      Checkup
 * POST /api/doctor { deployment?, monitor? }        Checkup, after some seconds
 * GET  /api/scans?deployment=                       ScanRun[], newest first
 * POST /api/scans { deployment?, match? }           ScanRun
 * GET  /api/scans/:id                               ScanDetail
 * POST /api/scans/:id/stop                          204
 */
export class Watch {
  async nodes(_deployment: string): Promise<NodeLoad[]> {
    return []
  }

  async findings(_deployment: string): Promise<Finding[]> {
    return []
  }

  async bigKeys(_deployment: string): Promise<BigKey[]> {
    return []
  }

  async evidence(_deployment: string): Promise<NodeEvidence[]> {
    return []
  }
}
