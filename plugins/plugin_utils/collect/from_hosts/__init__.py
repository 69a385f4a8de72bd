"""Lists the hosts' evidence, plans who fetches what, and puts it into the bundle."""
