"""The proof in words."""

from dataclasses import replace

from featsift.results import Proof

NO_BETTER_THAN_GUESSING = "no better than guessing"


def conclude(proof: Proof, allowed_loss: float, beats_guessing: bool) -> Proof:
    """Fill in the conclusion and its sentence. A loss or gain up to `allowed_loss` counts as none."""
    kept, everything = _rounded(proof.kept), _rounded(proof.all)
    scores = f"{kept} against {everything}"
    if kept == everything:
        scores = f"both score {kept}"
    if not beats_guessing:
        conclusion = NO_BETTER_THAN_GUESSING
        summary = (
            f"On unseen rows the model is no better than guessing, as far as these rows can show: {kept} "
            f"with the kept columns, {everything} with all and {_rounded(proof.guess)} by guessing."
        )
    elif proof.low > 0 and proof.kept > proof.all + allowed_loss and kept != everything:
        conclusion, summary = "better", f"On unseen rows the kept columns do better than all: {scores}."
    elif proof.low >= -allowed_loss:
        conclusion, summary = "as good", f"On unseen rows the kept columns are as good as all: {scores}."
    elif proof.high < 0 and proof.kept < proof.all - allowed_loss:
        conclusion, summary = "worse", f"On unseen rows the kept columns do worse than all: {scores}."
    else:
        conclusion = "inconclusive"
        summary = (
            f"The proof is inconclusive: on unseen rows the kept columns score {kept} against {everything} "
            f"for all, and a loss of {_rounded(-proof.low, 2)} cannot be ruled out. "
            f"{_what_would_settle(proof, allowed_loss)}"
        )
    return replace(proof, conclusion=conclusion, summary=summary)


def _what_would_settle(proof: Proof, allowed_loss: float) -> str:
    """The interval narrows as the square root of the rows, until it clears the bound that decides."""
    gain = proof.kept - proof.all
    half_width = (proof.high - proof.low) / 2
    if gain > -allowed_loss:
        room, outcome = gain + allowed_loss, "as good"
    else:
        room, outcome = -gain, "worse"
    if half_width > 30 * room:
        return "The loss is so near the tolerance that more rows would hardly settle it."
    n_rows = max(proof.n_rows * (half_width / room) ** 2, 1.1 * proof.n_rows)
    return (
        f"If the difference holds, about {float(f'{n_rows:.2g}'):,.0f} held-out rows, in place of "
        f"{proof.n_rows:,}, would show them to be {outcome}."
    )


def _rounded(score: float, digits: int = 3) -> str:
    if 100 <= abs(score) < 1e12:
        return f"{score:,.0f}"
    return f"{score:.3f}" if 0.01 <= abs(score) < 100 or score == 0 else f"{score:.{digits}g}"
