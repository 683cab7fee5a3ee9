"""PyTorch's files, read without PyTorch: `torch.save`, TorchScript, `torch.export` and safetensors."""
