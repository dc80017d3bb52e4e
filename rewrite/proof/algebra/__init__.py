"""Terms for the elements of tensors, and their normal forms."""
