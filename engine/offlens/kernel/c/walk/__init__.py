"""Follows a loop and all that it calls, with variables as symbols, to learn what it touches."""
