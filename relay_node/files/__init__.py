"""Reading an agent's folder, and nothing outside it."""
