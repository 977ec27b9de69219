"""The roster, the spawn path, and each agent's life."""
