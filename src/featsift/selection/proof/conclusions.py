"""The proof and the answer, in words."""

from dataclasses import replace

import numpy as np

from featsift.errors import quoted
from featsift.results import Proof

NO_BETTER_THAN_GUESSING = "no better than guessing"


def conclude(proof: Proof, allowance: float, beats_guessing: bool) -> Proof:
    """`allowance` is the loss that still counts as none."""
    kept, everything, guess = (
        f"{score:.3f}" if 0.01 <= abs(score) < 100 or score == 0 else f"{score:.3g}"
        for score in (proof.kept, proof.all, proof.guess)
    )
    scores = f"{kept} against {everything}"
    if not beats_guessing:
        conclusion = NO_BETTER_THAN_GUESSING
        summary = (
            f"On unseen rows the model is no better than guessing, as far as these rows can show: {kept} "
            f"with the kept columns, {everything} with all and {guess} by guessing."
        )
    elif proof.low > 0:
        conclusion, summary = "better", f"On unseen rows the kept columns do better than all: {scores}."
    elif proof.low >= -allowance:
        conclusion, summary = "as good", f"On unseen rows the kept columns are as good as all: {scores}."
    elif proof.high < 0 and proof.kept < proof.all - allowance:
        conclusion, summary = "worse", f"On unseen rows the kept columns do worse than all: {scores}."
    else:
        conclusion = "inconclusive"
        summary = (
            f"The proof is inconclusive: on unseen rows the kept columns score {scores} for all, and a "
            f"loss of {-proof.low:.2g} cannot be ruled out."
        )
    return replace(proof, conclusion=conclusion, summary=summary)


def summarise(
    relevant: np.ndarray,
    kept: np.ndarray,
    forced: np.ndarray,
    suspects: list[str],
    n_rows: int,
    is_tested: bool,
) -> str:
    """Unless `is_tested`, the relevant columns were picked by a model and not tested against chance."""
    total = "the one column" if len(kept) == 1 else f"the {len(kept):,} columns"
    n_relevant, n_faint = relevant.sum(), (kept & ~relevant & ~forced).sum()
    if not kept.any() and not relevant.any():
        return (
            f"Nothing is kept: no signal was found in {total}. Either there is none, or it is too faint "
            f"to tell from chance in {n_rows:,} rows."
        )
    carry = {0: "none shows", 1: "1 carries"}.get(int(n_relevant), f"{n_relevant:,} carry")
    found = f"{carry} clear signal" if is_tested else f"the strategy picks {n_relevant:,}"
    sentences = [f"Of {total}, {found} and {kept.sum():,} {'is' if kept.sum() == 1 else 'are'} kept."]
    if n_faint > 0:
        sentences.append(
            f"For {n_faint:,} of the kept columns there is no evidence one by one, but the model is worse "
            "without them."
        )
    if suspects:
        sentences.append(
            f"{quoted(suspects, most=4)} may give the answer away; the others are judged without."
        )
    return " ".join(sentences)
