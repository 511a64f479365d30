"""`--save`: the file, the script that makes it, and its record."""
