"""Nodes that hold other nodes, or stand for them: subgraphs, functions and sequences."""
