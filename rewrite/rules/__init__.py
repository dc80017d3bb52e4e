"""The built-in rules, in a folder for each family. Each module is a group of its name, found without being listed.

They are written as a user's rules are: with what `rewrite`, `rewrite.kit` and `infer` export, and with the helper
modules of their own family.
"""
