"""Everything in Redis: the queues, the locks, and the schedule that fills the queues."""
