"""The relay: it routes ciphertext by node key and serves the app. It holds no secrets and no history."""

from relay_node.relay.server import serve_relay

__all__ = ["serve_relay"]
