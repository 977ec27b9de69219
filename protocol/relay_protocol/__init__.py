"""What devices, relays and nodes say to each other. Nothing in this package does I/O."""

from relay_protocol.errors import ErrorCode, RelayError

__all__ = ["ErrorCode", "RelayError"]
