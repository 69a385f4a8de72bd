"""Findings from job logs and kernel logs."""
