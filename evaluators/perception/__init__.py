"""Feature extraction: frames are decoded once, and each extractor accumulates the features that it needs."""
