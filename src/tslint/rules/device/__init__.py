"""The artifact is tied to a device."""
