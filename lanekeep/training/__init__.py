"""From datasets to a self-describing ONNX model."""
