"""The only code that may accept an equality."""
