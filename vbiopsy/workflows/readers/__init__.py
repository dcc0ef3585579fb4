"""The commands of a reader study."""
