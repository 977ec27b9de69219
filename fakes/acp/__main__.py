"""`ACME_ABILITIES` names its abilities, of `load`, `resume`, `fork`, `images`, `models` and `asking`.

Its `version` among the faults is that of the protocol.
"""

import os
from pathlib import Path

from fakes import runtime
from fakes.acp.agent import Agent
from fakes.faults import Faults

home = Path(os.environ["HOME"], ".acme")
faults = Faults.read(home)
faults.spoil_start()
runtime.run(Agent(home, os.environ["ACME_URL"], os.environ["ACME_ABILITIES"].split(), faults).serve())
