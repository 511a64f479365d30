"""The static checks: one file for each rule, one folder for each family."""
