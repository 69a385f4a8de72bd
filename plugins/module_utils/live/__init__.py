"""Looks at live ranks from outside. Nothing here stops or signals a process."""
