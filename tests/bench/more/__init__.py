"""Programs of other shapes than those of the first suite."""
