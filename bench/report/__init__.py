"""The board for readers: its tables and figures, the page, and the files for a manuscript."""
