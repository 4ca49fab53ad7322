"""Thin rclpy nodes around the library, and the graph that joins them."""
