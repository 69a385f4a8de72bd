"""A supervised job: attempts, each launched, cleaned up and judged, and retried off a bad node."""
