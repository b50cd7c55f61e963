"""`wmenv collect`: records episodes with their actions and poses from an engine or a Gymnasium env."""
