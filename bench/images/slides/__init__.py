"""Images that are read a piece at a time: pyramids, and gigapixel PNGs and TIFFs."""
