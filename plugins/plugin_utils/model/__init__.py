"""The types that the stages hand to one another: hosts, logs, the scope, findings and the verdict."""
