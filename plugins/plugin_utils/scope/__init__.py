"""Which job and attempt this is, on which hosts and when, and which evidence is its own."""
