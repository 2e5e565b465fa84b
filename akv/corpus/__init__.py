"""Data directories, audio, the family graph and importers."""
