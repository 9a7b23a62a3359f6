"""The two papers' own settings, tables and figures, at full size. These need accelerators."""
