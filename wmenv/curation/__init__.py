"""`wmenv cases`: builds a frozen suite from videos and images. docs/reference/suites.md describes each stage."""
