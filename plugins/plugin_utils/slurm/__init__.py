"""Every Slurm call that the controller makes."""
