import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import type { Deployment } from '../../server/deployments/schemas.ts'

export const Deployments = createContext<Deployment[]>([])

export const useDeployments = (): Deployment[] => useContext(Deployments)

/** The props of a page that is about one deployment. */
export interface OfDeployment {
  deployment: Deployment
}
