"""A call as a graph of a few kinds of node, which is cut into passes and run."""
