"""What a right patch must not do besides: grow the file, change bits that matter, or keep the model from loading."""
