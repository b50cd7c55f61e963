"""Import and export: suites for closed models, externally generated videos, and iWorld-Bench's official file layout."""
