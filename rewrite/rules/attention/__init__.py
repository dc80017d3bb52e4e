"""Attention, recognised by what it computes, and the fused operators that it goes into."""
