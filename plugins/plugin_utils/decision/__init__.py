"""What became of the job, why, and who is to blame. Start at decide.py."""
