"""Shows a name from a saved file, which anyone may have written."""

_LONGEST_NAME = 120


def quoted(name: str | bytes) -> str:
    text = name if isinstance(name, str) else name.decode(errors="replace")
    return f"`{text[:_LONGEST_NAME] if text.isprintable() else ascii(text)[1:-1][:_LONGEST_NAME]}`"
