"""What `gt witness attach` and its like run in tmux: `python -m ... TOWN ADDRESS`."""

import sys
from pathlib import Path

from deacon.views.dash._daemon_view import DaemonView
from gastown._daemon.identity import daemon_at
from gastown._town import Town

if __name__ == "__main__":
    if not (daemon := daemon_at(sys.argv[2])):
        sys.exit(f"there is no daemon '{sys.argv[2]}'")
    DaemonView(Town(Path(sys.argv[1])), daemon).run()
