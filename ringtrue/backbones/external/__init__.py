"""Users' own models as backbones: Hugging Face audio classifiers, and ONNX files."""
