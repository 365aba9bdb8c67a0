"""ResNet-18 in INT8, as one CUDA graph. Run it as `python -m examples.resnet18 IMAGE`."""
