"""Networks from other tools."""
