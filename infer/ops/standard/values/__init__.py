"""How the elements of small integer and float tensors are followed. There are no rules here."""
