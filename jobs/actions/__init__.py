"""What users can do. Each action validates, writes and audits in one transaction, then enqueues.

The panel and the command line only parse and present.
"""
