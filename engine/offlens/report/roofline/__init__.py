"""The roofline: loops as points under a CPU's and a GPU's roofs."""
