"""`--run`: takes models and inputs from the export script of the user."""
