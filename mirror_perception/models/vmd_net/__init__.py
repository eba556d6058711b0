"""VMD-Net (Lin, Tan and Lau, CVPR 2023)."""
