"""The panel's pages, one module for each subject."""
