"""Controls that the paper leaves out."""
