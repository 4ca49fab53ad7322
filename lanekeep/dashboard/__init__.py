"""The web page that shows and steers a running graph, and its server."""
