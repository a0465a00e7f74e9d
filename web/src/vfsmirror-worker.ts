// The Worker that connect starts unless it is given another.
import { serve } from './tabs/serve.js'

serve()
