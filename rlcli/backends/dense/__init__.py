"""Dense networks in compiled code, without PyTorch."""
