"""Shows the verdict as a summary, JSON and a page. It decides nothing."""
