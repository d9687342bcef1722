"""The most that an input may hold. docs/files.md lists these, and a test keeps the two equal."""

from bench.spec.errors import SettingsError

MEGABYTE = 1_000_000

TABLE_MEGABYTES = 250
WORKBOOK_MEGABYTES = 1000  # unzipped
TABLE_ROWS = 5_000_000
TABLE_CELLS = 50_000_000

YAML_CHARACTERS = 1_000_000
YAML_VALUES = 50_000
YAML_DEPTH = 20

CLASSES = 1000
PARTITIONS = 10_000  # repeats × outer folds × inner folds
REPLICATES = 100_000
SEED = 10**18  # fits in a signed 64-bit integer, with room to count on from it

MATRIX_CANDIDATES = 1000
GRID_SETTINGS = 10_000
MATRIX_SETTINGS = 100_000  # over all of a file's candidates
SWEEP_CELLS = 10_000
SWEEP_LEVELS = 100
SWEEP_REPLICATES = PARTITIONS

FIELD_PIXELS = 150_000_000
FIELD_ASPECT = 1000  # an encoder enlarges the shorter side
SLIDE_SIDE = 1_000_000
SLIDE_TILES = 20_000_000  # in the grid, with or without tissue

QUERY_ROWS = 5_000_000


def too_many(what: str, count: int, most: int) -> str:
    return f"{count:,} {what}; the most is {most:,}."


def check_limit(source: object, what: str, count: int, most: int, advice: str = "") -> None:
    if count > most:
        raise SettingsError(f"{source}: {too_many(what, count, most)} {advice}".rstrip())
