"""Downloads, which are resumed after a break and checked against their hashes."""
