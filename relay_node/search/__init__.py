"""Finding a conversation by anything that was said in it."""
