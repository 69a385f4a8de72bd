"""Brings evidence into a bundle, from the hosts or from files on the controller."""
