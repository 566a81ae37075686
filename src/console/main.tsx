import { render } from 'preact'
import 'uplot/dist/uPlot.min.css'
import './styles/base.css'
import './styles/shell.css'
import './styles/controls.css'
import './styles/content.css'
import './styles/figures.css'
import './styles/pages.css'
import { startSession } from './data/session.ts'
import { App } from './shell/app.tsx'

void startSession()
render(<App />, document.getElementById('app') as HTMLElement)
