"""Where jobs run: on this machine's cores, or on a cluster."""
