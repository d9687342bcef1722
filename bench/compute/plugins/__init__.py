"""Users' own code: finding its source, running a kept version of it, and reporting its errors."""
