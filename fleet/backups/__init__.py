"""The backup repository, and which snapshots it keeps."""
