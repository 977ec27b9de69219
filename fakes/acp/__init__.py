"""A fake coding agent that speaks the Agent Client Protocol, and has only the abilities that it is told to."""
