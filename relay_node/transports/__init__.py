"""The ways in. A transport establishes who is calling, then hands messages to the API."""
