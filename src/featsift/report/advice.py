"""A selection in everyday words: what the smaller set loses, and what to do next."""

from typing import NamedTuple

from featsift.errors import counted
from featsift.report.text import listed
from featsift.results import Proof, Selection

_NO_SIGNAL = "no better than guessing"
_WORST_FIRST = ["worse", "inconclusive", "as good", "better", _NO_SIGNAL]


class Advice(NamedTuple):
    cost: str
    next_step: str


def advice(result: Selection, suspects: list[str]) -> Advice:
    """`suspects` are the possible leaks among the kept columns. The advice does not rely on them."""
    if not result.kept:
        return Advice(
            cost=f"Nothing: no column was found that helps to predict {result.target}.",
            next_step="Do not build a model on this table yet. Look for other columns, or gather more rows.",
        )
    has_others = len(result.kept) > len(suspects)
    proof, target = _deciding_proof(result)
    if not has_others:
        cost = f"Without the possible leaks, nothing here was found to predict {result.target}."
        return Advice(cost, f"{_question(suspects)} If not, look for other columns.")
    if not suspects and set(result.kept) >= set(result.names) and has_signal(result):
        return Advice("Nothing, as every column is kept.", "Train your model on all these columns.")
    cost = _cost(proof, target)
    if suspects and proof:
        cost = f"{cost} This leaves the possible leaks aside."
    step = _next_step(proof, has_sizes=bool(result.path))
    if suspects:
        step = f"{_question(suspects)} If not, leave {'it' if len(suspects) == 1 else 'them'} out. {step}"
    return Advice(cost, step)


def has_signal(result: Selection) -> bool:
    """Whether sets of other sizes are worth comparing."""
    proof, _ = _deciding_proof(result)
    return bool(result.kept) and (proof is None or proof.conclusion != _NO_SIGNAL)


def share_of_gain(loss: float, everything: float, guess: float) -> str:
    """A loss as a share of what all columns gain over guessing, which reads the same for any metric."""
    share = loss / (everything - guess) if everything > guess else 1.0
    if not share < 0.995:
        return "all"
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def _deciding_proof(result: Selection) -> tuple[Proof | None, str | None]:
    """The one without possible leaks. Of several targets, that of the one that fares worst, and its name."""
    proofs: dict[str, Proof] = {}
    for name, own in result.by_target.items():
        proof = own.proof_without_suspects or own.proof
        if proof and proof.conclusion in _WORST_FIRST:
            proofs[name] = proof
    if not proofs:
        return result.proof_without_suspects or result.proof, None

    def standing(name: str) -> tuple[int, float]:
        proof = proofs[name]
        return _WORST_FIRST.index(proof.conclusion), proof.low / (abs(proof.all - proof.guess) or 1.0)

    worst = min(proofs, key=standing)
    return proofs[worst], worst


def _cost(proof: Proof | None, target: str | None) -> str:
    if proof is None:
        return "Not known, as the choice was not tested on new rows."
    if proof.conclusion == _NO_SIGNAL:
        return "On new rows, neither these columns nor all of them clearly beat guessing."
    opening = "On new rows" if target is None else f"For {target}, the target that fares worst,"
    at_worst = f"{share_of_gain(-proof.low, proof.all, proof.guess)} of the advantage over guessing"
    if proof.conclusion == "worse":
        likely = share_of_gain(proof.all - proof.kept, proof.all, proof.guess)
        return f"{opening} they predict worse than all columns, losing {likely} and at worst {at_worst}."
    if proof.conclusion == "inconclusive":
        return (
            f"{opening} they may predict as well as all columns, but {counted(proof.n_rows, 'row')} cannot "
            f"settle it. At worst they lose {at_worst}."
        )
    if proof.low < 0:
        return f"{opening} they predict as well as all columns. At worst they lose {at_worst}."
    is_visible = proof.conclusion == "better" and f"{proof.kept:.3g}" != f"{proof.all:.3g}"
    comparison = "better than" if is_visible else "as well as"
    return f"{opening} they predict {comparison} all columns. Nothing is lost."


def _next_step(proof: Proof | None, has_sizes: bool) -> str:
    larger = "choose a larger set" if has_sizes else "keep more columns"
    if proof is None:
        return "Run it again with the proof before you rely on these columns."
    if proof.conclusion == _NO_SIGNAL:
        return "Do not rely on a model of this table yet. Look for other columns, or gather more rows."
    if proof.conclusion == "worse":
        return f"Use these columns only if a smaller model is worth that loss. Otherwise, {larger}."
    if proof.conclusion == "inconclusive":
        return f"If you can accept that risk, use these columns. Otherwise, {larger} or gather more rows."
    return "Train your model on the columns to keep."


def _question(suspects: list[str]) -> str:
    verb = "is" if len(suspects) == 1 else "are"
    return f"First find out whether {listed(suspects, 4)} {verb} known when the prediction is made."
