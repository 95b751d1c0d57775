"""Two engines behind one interface. Both compute the same function of the same seed."""
