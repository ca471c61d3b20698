"""H.264 encoding with CUDA kernels: a tensor in, an MP4 out."""
