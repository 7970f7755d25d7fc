"""Times as integers, the grid that they lie on, and the periods that they stand for."""
