"""An agent asks to be forked, and the owner decides. The agent itself still never spawns."""
