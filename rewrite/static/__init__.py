"""Making a model static: the rules that it takes beyond the library's, and the account of what stays open."""
