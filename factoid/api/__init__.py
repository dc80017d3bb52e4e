"""The functions that `import factoid` offers beyond those of `infer` and `rewrite`. The commands call them too."""
