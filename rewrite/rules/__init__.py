"""The built-in rules. Each module is a group of its name, and is found without being listed."""
