"""Rules about a whole file, whichever models it holds. They read its syntax, and not events."""
