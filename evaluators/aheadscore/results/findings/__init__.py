"""What a careful reader would hold against a result. It is worked out here, once, for every output to show."""
