"""Questions about an analysed model: which tensors, is it so, which sizes."""
