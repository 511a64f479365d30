"""What tracing freezes: recording it, replaying it, and naming the line."""
