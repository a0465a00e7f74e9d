// The Worker that connect starts, in whichever tab owns the session.
import { open, serve } from 'vfsmirror'

const readme = `# Welcome

These files live in memory, and in this browser's private file system.
There is no server behind them, and no save button.

TIP: type here, reload the page, and it is all still there.
TIP: open this page in a second tab, and type in both.
TIP: run  sed -i 1s/Welcome/Hello/ README.md  below, and watch this text.
TIP: take a snapshot, run  rm -r *  and restore it.
`

serve((options) => open({
  ...options,
  seed: [ // for a new session only
    { kind: 'write', path: '/workspace/README.md', bytes: readme },
    { kind: 'write', path: '/workspace/src/hello.sh', bytes: '#!/bin/bash\nfor name in "${@:-world}"; do\n  echo "Hello, $name"\ndone\n', mode: 0o755 },
    { kind: 'write', path: '/workspace/src/settings.json', bytes: '{\n  "theme": "system"\n}\n' },
  ],
}))
