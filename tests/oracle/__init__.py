"""Generated loop nests, and what brute force says of their dependences."""
