"""Reading source: outlines from `ast`, fragments from LibCST, and imports."""
