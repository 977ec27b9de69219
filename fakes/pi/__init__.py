"""A fake `pi --mode rpc`. It runs no JavaScript: what relay-node's extension does is built in."""
