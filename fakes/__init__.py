"""Stand-ins for everything outside the node: model APIs, the harness CLIs and the computer they run on."""
