"""The implementations of `wmenv.score`, `evaluate`, `recover_camera` and `RewardPool`."""
