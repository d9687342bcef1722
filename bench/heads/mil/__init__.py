"""Networks that train on bags of tiles, many fits side by side."""
