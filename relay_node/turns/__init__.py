"""The record of turns: what the files were before each, and after it."""
