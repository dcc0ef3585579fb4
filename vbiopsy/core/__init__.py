"""What every layer shares: errors, tables, atomic files, the feature space, devices and progress."""
