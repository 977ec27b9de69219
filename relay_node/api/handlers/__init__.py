"""One short handler for each method. By the time one runs, its params are valid and its caller is admitted."""

from relay_node.api.handlers import agents, conversations, devices, identities, node, profiles, workspace, worktrees
from relay_node.api.handlers.table import HANDLERS

__all__ = ["HANDLERS", "agents", "conversations", "devices", "identities", "node", "profiles", "workspace", "worktrees"]
