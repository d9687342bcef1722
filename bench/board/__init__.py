"""The leaderboard: its DuckDB file, its ranking and its notes."""
