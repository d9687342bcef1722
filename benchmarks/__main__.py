"""`python -m benchmarks [NAME ...]` prints Markdown rows. Run it on an otherwise idle machine."""

import sys
from pkgutil import resolve_name

# Commands go first: a child process starts out counting its parent's memory as its own.
BENCHMARKS = {
    "commands": "benchmarks.commands:commands",
    "commands-small": "benchmarks.commands:small",
    "commands-images": "benchmarks.commands:images",
    "commands-rows": "benchmarks.commands:rows",
    "commands-candidates": "benchmarks.commands:candidates",
    "study": "benchmarks.study:study",
    "peers": "benchmarks.peers:peers",
    "kirc-board": "benchmarks.mil_commands:kirc_board",
    "large-bags": "benchmarks.mil_commands:large_bags",
    "slides": "benchmarks.slides:slides",
    "chowder-sweep": "benchmarks.sweeps:chowder_design",
    "sweep-errors": "benchmarks.sweep_error_rates:error_rates",
    "permutations": "benchmarks.permutations:speed",
    "report": "benchmarks.report:report",
    "score": "benchmarks.score:score",
    "kills": "benchmarks.kills:kills",
    "full-disk": "benchmarks.full_disk:full_disk",
    "install": "benchmarks.install:install",
    "export": "benchmarks.export:held_out_patients",
    "export-copies": "benchmarks.export:recognised_copies",
    "copies": "benchmarks.copies:scale",
    "copy-recall": "benchmarks.copies:recall",
    "null-p-values": "benchmarks.permutations:uniformity",
    "ensemble": "benchmarks.ensemble:ensemble",
    "interval-coverage": "benchmarks.error_rates:interval_coverage",
    "rank-errors": "benchmarks.error_rates:rank_errors",
    "refitted-rates": "benchmarks.error_rates:refitted_rates",
    "anova-errors": "benchmarks.anova_error_rates:error_rates",
    "mil": "benchmarks.mil:against_the_usual_loop",
    "k-top": "benchmarks.mil:k_top",
    "classic-bags": "benchmarks.mil:classic_bags",
    "attention": "benchmarks.attention:attention",
    "adamw": "benchmarks.heads:adamw",
    "exact": "benchmarks.heads:exact",
    "bootstrap": "benchmarks.bootstrap:bootstrap",
    "extraction": "benchmarks.extraction:extraction",
    "large-fields": "benchmarks.large_fields:large_fields",
    "gpu-extraction": "benchmarks.gpu:extraction",
    "whole-study": "benchmarks.study:whole_study",
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    for name in sys.argv[1:] or [each for each in BENCHMARKS if "commands-" not in each]:
        for result in resolve_name(BENCHMARKS[name])():
            print(result if isinstance(result, str) else result.row(), flush=True)
