"""Making model calls: the back ends, their registry, and the scheduler in front of them."""
