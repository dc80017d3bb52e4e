"""One module per subcommand, each with a click `command`. They import `infer` and `rewrite` only when they run."""
