"""What operator rules are written with."""
