"""A bundle on disk: its layout, its manifest and its records."""
