"""What each source shows, as findings. Nothing here builds a verdict."""
