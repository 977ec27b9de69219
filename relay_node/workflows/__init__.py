"""What the node does across agents, by itself."""
