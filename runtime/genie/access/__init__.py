"""The ways into a Genie: the page's terminals and files, geniectl's streams, and previews."""
