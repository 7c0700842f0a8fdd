"""Tokens, and the files that trainers read."""
