"""Closed-loop runs and their scores."""
