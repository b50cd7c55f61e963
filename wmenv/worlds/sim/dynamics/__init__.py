"""Per-step simulation: camera controllers, collision, character animation and object state."""
