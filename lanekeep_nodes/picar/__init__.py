"""The nodes of a real model car."""
