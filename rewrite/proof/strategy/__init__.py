"""What the kernel should try, and for how long. A fault here can only give `unknown`."""
