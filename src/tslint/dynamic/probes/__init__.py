"""Makes up inputs like the user's examples, at other sizes and with other values."""
