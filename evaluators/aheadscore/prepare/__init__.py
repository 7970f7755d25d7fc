"""From any table to what the kernel takes: integer series codes, integer times and float64 values."""
