"""Live ranks, seen from outside: whether the job moves, and whom the others wait for."""
