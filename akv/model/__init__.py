"""The exported model: a folder that answers for new recordings."""
