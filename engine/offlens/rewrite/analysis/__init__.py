"""From what a loop touches to a kernel: what to copy, what is private, and what must hold at run time."""
