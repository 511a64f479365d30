"""The file that ships: judging the user's own, and handing over one that is proven."""
