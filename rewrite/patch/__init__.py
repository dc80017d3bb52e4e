"""Patches: how a rule builds one, and what it must pass before it is committed."""
