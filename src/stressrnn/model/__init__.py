"""A network, its circuit and cell types, and the one statement of its equations."""
