"""The pages of the commands on slides."""
