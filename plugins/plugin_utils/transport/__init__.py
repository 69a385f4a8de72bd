"""Reaching a host, and all use of Ansible's internals."""
