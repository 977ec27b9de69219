"""Many relays as one. NATS knows which relay has which node and carries frames between them; it stores nothing."""

from relay_node.relay.cluster.router import joined_cluster

__all__ = ["joined_cluster"]
