"""Power settings on a node. `planning` decides, `tuning` records, and `files` and `uncore` write."""
