"""What the inputs really exercised. A comparison that could not fail proves nothing."""
