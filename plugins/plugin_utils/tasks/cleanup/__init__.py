"""The controller's side of a clean-up: what to ask of each host, and what to report."""
