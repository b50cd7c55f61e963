"""The WorldCompass dataset reader, and its tasks and checklists on simulator scenes."""
