"""Rules for the layers of a network: recognising their formulas, and folding their neighbours into their weights."""
