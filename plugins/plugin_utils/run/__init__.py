"""One run of a playbook: its checked input, its hosts, and the state that its workers share."""
