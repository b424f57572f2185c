"""The run folder: its one writer and one reader."""
