"""File input and output: size-limited readers, path handling and atomic writes."""
