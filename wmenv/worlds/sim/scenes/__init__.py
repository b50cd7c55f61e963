"""Scene configurations and the procedural layout of each scene kind."""
