"""Forks onto other computers, and their work coming home. Nodes do not trust each other: a device carries parcels."""
