"""Networks in PyTorch: convolutions, memory, users' modules and CUDA."""
