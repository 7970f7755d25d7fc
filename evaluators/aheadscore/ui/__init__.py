"""Live pages. Each view is the report page on some of the scored rows, and its address says which."""
