"""Bringing evidence that is already on the controller into a new bundle, for analyze."""
