"""Loops as their author wrote them: identity, ranges and selection."""
