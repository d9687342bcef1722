"""How often a sweep tells apart two equally good encoders, with every model refitted."""

from collections.abc import Iterator

import numpy as np

from bench.board.sweep_effects import Run, Scorer
from bench.evaluation.sweep_runs import Outcome
from bench.heads.fits import Fit
from bench.spec.grid import Setting
from bench.spec.params import Statistics
from bench.stats.anova.analysis import analyse
from bench.stats.anova.results import Options
from benchmarks.cohorts import ArrayCohort

WIDTH = 32


def trial(
    seed: int, samples: int, patients: int, replicates: int, lead: float
) -> tuple[bool, bool]:
    """Whether the patient bootstrap, and the classic table, find that the encoder matters.

    Both encoders see one noisy truth, each through its own noise for every patient and sample.
    The second one's signal is `1 + lead` times the first's.
    """
    random = np.random.default_rng(seed)
    patient = np.arange(samples) % patients
    labels = random.permutation(np.arange(patients) % 3)[patient]
    truth = labels + random.normal(0, 0.5, samples)
    runs, inner = [], None
    for name, strength in (("a", 1), ("b", 1 + lead)):
        features = random.normal(size=(samples, WIDTH))
        features += 0.7 * random.normal(size=(patients, WIDTH))[patient]
        features[:, :4] += 0.7 * strength * truth[:, None]
        cohort = ArrayCohort(features, labels, patient, 3)
        inner = inner or cohort.splits(repeats=1, seed=seed).inner()[:replicates]
        fits = [Fit(part, Setting(C=0.1), keep_model=False) for part in inner]
        for at, fitted in enumerate(cohort.trainer()(fits)):
            outcome = Outcome(0, fitted.output.predicted, fitted.output.probabilities)
            runs.append(Run({"encoder": name}, at, inner[at].held_out, outcome))
    scorer = Scorer(labels, patient.astype(str))
    [effect], _ = scorer.effects(runs, "qwk", Statistics(replicates=500, seed=seed))
    factors = {
        "encoder": [r.levels["encoder"] for r in runs],
        "fold": [str(r.replicate) for r in runs],
    }
    classic = analyse(factors, [scorer.score(r, "qwk") for r in runs], Options("qwk", block="fold"))
    return effect["matters"], classic.verdicts[0].matters


def error_rates(trials: int = 200) -> Iterator[str]:
    for samples, patients, replicates in ((113, 67, 15), (113, 67, 3), (600, 200, 15)):
        equal, unequal = (
            np.mean(
                [
                    trial(seed, samples, patients, replicates, lead)
                    for seed in range(1000, 1000 + count)
                ],
                0,
            )
            for lead, count in ((0, trials), (0.6, trials // 4))
        )
        rates = f"{equal[0]:.1%} | {equal[1]:.1%} | {unequal[0]:.0%}"
        yield f"| {samples} samples, {patients} patients | {replicates} | {rates} |"
