"""Who is in the synthetic cohort, how many brown nuclei each field has, and the files' names."""

from dataclasses import dataclass

import numpy as np

PATIENTS = 70
# The real collection stops at OCP250, so no synthetic id can be taken for a real one.
FIRST_PATIENT = 901
# As the TP53 collection reports counts, with how often to draw each. 20-30 and 80-90 span classes.
INTERVALS = {
    (12, 20): 0.36,
    (20, 30): 0.11,
    (30, 40): 0.08,
    (40, 50): 0.06,
    (50, 60): 0.05,
    (60, 70): 0.04,
    (70, 80): 0.03,
    (80, 90): 0.04,
    (90, 100): 0.09,
    (100, 150): 0.14,
}


@dataclass(frozen=True)
class Picture:
    name: str
    count: int
    patient_seed: tuple[int, ...]  # draws the stain cast
    field_seed: tuple[int, ...]  # draws the tissue
    defocus: float = 0.0


def plan_cohort(seed: int) -> list[Picture]:
    random = np.random.default_rng(seed)
    field_counts = random.permutation(np.resize([1, 1, 2, 2, 2, 3, 3], PATIENTS))
    intervals = list(INTERVALS)
    pictures = []
    for patient, fields in enumerate(field_counts, FIRST_PATIENT):
        for index in range(1, fields + 1):
            low, high = intervals[random.choice(len(intervals), p=list(INTERVALS.values()))]
            count = int(random.integers(low, high + 1))
            stem = f"OCP{patient}_{random.choice(['top', 'bottom'])}_{index:02}_synthetic"
            seeds = (seed, patient), (seed, patient, index)
            pictures.append(Picture(f"{stem}_count{low}-{high}.png", count, *seeds))
            if index == 1 and patient % 12 == 0:
                pictures += [
                    Picture(f"{stem}_difFocus{step}.png", count, *seeds, defocus=0.8 * step)
                    for step in (1, 2)
                ]
    return pictures
