"""Models and datasets that come from other people, or go to them."""
