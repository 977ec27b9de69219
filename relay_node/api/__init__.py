"""The method table, and the JSON-RPC conversation that every transport hands its callers to."""
