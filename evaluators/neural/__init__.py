"""Feature extractors that need the `neural` extra. PyTorch is imported only when one is instantiated."""
