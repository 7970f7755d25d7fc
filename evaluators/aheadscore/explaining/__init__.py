"""Where the error lies, and where it changed: each row's loss, summed by its keys, split, and searched for a cause."""
