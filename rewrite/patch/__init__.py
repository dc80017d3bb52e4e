"""Patches: how a rule builds one, what it must pass before it is committed, and the session that applies it."""
