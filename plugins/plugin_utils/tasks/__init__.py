"""What acts on the cluster: clean-up, launches, supervised jobs and bisection."""
