"""Finding, listing and paging the conversations that harnesses have on disk."""
