"""From what was chosen and proven to the Selection that the user gets."""

from dataclasses import fields, replace
from itertools import compress

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results import Notice, Ranking, Selection
from featsift.results.records import without_repeats
from featsift.screening.periods import unstable_effect_notices
from featsift.selection.choosing import Choice, gather_evidence
from featsift.selection.plan import Plan
from featsift.selection.proof.conclusions import NO_BETTER_THAN_GUESSING
from featsift.selection.proof.proving import Proven
from featsift.selection.verdicts import with_verdicts
from featsift.study import Study


def build_selection(
    study: Study, ranking: Ranking, plan: Plan, choice: Choice, proven: Proven | None
) -> Selection:
    """The ranking, with a verdict for each column, the proof and a summary."""
    dataset = study.dataset
    choice = _with_evidence_on_unjudged(study, plan, choice)
    chosen_shares = proven.chosen_shares if proven else None
    shared = {field.name: getattr(ranking, field.name) for field in fields(ranking)}
    shared["columns"] = with_verdicts(ranking.columns, dataset, plan, choice, chosen_shares, study.seed)
    shared["warnings"] = _notices(dataset, ranking, plan, choice, proven)
    return Selection(
        **shared,
        relevant=list(compress(dataset.names, choice.relevant)),
        kept=list(compress(dataset.names, choice.kept)),
        summary=summary_of(dataset, plan, choice, proven),
        proof=proven.proof if proven else None,
        proof_without_suspects=proven.without_suspects if proven else None,
        path=choice.path,
        curve=choice.curve,
        curve_metric=choice.curve_metric,
        effects_over_time=choice.effects,
        proof_on_known_groups=proven.on_known_groups if proven else None,
        proof_on_new_groups=proven.on_new_groups if proven else None,
    )


def _with_evidence_on_unjudged(study: Study, plan: Plan, choice: Choice) -> Choice:
    """Forced and suspect columns are kept untested. Their evidence comes from a run of their own."""
    relevant, q_values = choice.relevant.copy(), choice.q_values.copy()
    for columns in plan.forced, plan.suspect:
        if columns.any():
            part = study.dataset.keep_columns(np.flatnonzero(columns))
            evidence = gather_evidence(part, plan, columns, study.seed, study.runner, given_forced=False)
            relevant[columns], q_values[columns] = evidence.relevant, evidence.q_values
    return replace(choice, relevant=relevant | plan.suspect, q_values=q_values)


def _notices(
    dataset: Dataset, ranking: Ranking, plan: Plan, choice: Choice, proven: Proven | None
) -> list[Notice]:
    notices = ranking.warnings + choice.notices
    notices += _unstable_effect_notices(dataset, choice)
    if proven:
        notices += proven.notices
        if proven.proof.conclusion != NO_BETTER_THAN_GUESSING:
            notices = [notice for notice in notices if notice.code != "no_better_than_guessing"]
    if choice.is_capped:
        message = f"More columns than {plan.size_limit:,} are needed to predict as well as all of them."
        notices.append(Notice("capped", message))
    left_out = list(compress(dataset.names, plan.suspect & ~choice.kept))
    if left_out:
        notices.append(
            Notice("capped", f"There was no room to keep the suspect {quoted(left_out)}.", left_out)
        )
    notices += plan.criterion.judge.notices(dataset)
    return without_repeats(notices)


def _unstable_effect_notices(dataset: Dataset, choice: Choice) -> list[Notice]:
    kept = set(compress(dataset.names, choice.kept))
    unstable = [effect.column for effect in choice.effects if effect.course != "stable"]
    left_out = [name for name in unstable if name not in kept]
    still_kept = [name for name in unstable if name in kept]
    remedies = []
    if left_out:
        remedies.append(f"Left out, since later rows would be predicted worse: {quoted(left_out)}.")
    if still_kept:
        remedies.append(f"Still kept, but expect less on later rows: {quoted(still_kept)}.")
    return unstable_effect_notices(choice.effects, " ".join(remedies))


def summary_of(dataset: Dataset, plan: Plan, choice: Choice, proven: Proven | None) -> str:
    """A few sentences on how many columns are kept, and why the others are not."""
    total = "the one column" if len(dataset.columns) == 1 else f"the {len(dataset.columns):,} columns"
    n_relevant, n_kept = int(choice.relevant.sum()), int(choice.kept.sum())
    if n_relevant == 0 and n_kept == 0:
        return (
            f"Nothing is kept: no signal was found in {total}. Either there is none, or it is too faint "
            f"to tell from chance in {dataset.n_rows:,} rows."
        )
    sentences = [f"Of {total}, {n_kept:,} {'is' if n_kept == 1 else 'are'} kept."]
    if len(dataset.columns) == n_kept == 1:
        sentences = ["The one column is kept."]
    is_unstable = np.isin(dataset.names, [each.column for each in choice.effects if each.course != "stable"])
    n_unstable = np.count_nonzero(choice.relevant & ~choice.kept & is_unstable)
    if n_unstable > 0:
        sentences.append(f"{n_unstable:,} more carried signal that did not last.")
    is_tested = plan.strategy.tests_against_chance
    n_spare = np.count_nonzero(choice.relevant & ~choice.kept & ~plan.suspect & ~is_unstable)
    if n_spare > 0:
        is_limited = choice.is_capped or plan.n_columns is not None
        sentences.append(_spare_columns(int(n_spare), is_tested, is_limited))
    n_others = np.count_nonzero(~choice.relevant & ~choice.kept)
    if n_others > 0 and is_tested and not plan.forced.any():
        sentences.append(
            f"The other {'one' if n_others == 1 else f'{n_others:,}'} cannot be told from noise."
        )
    n_faint = np.count_nonzero(choice.kept & ~choice.relevant & ~plan.forced)
    if n_faint > 0:
        why = "the model is worse without them" if plan.n_columns is None else "that many were asked for"
        sentences.append(f"For {n_faint:,} of the kept columns there is no evidence one by one, but {why}.")
    if plan.suspect.any():
        sentences.append(_answer_without_suspects(dataset, plan, choice, proven))
    return " ".join(sentences)


def _spare_columns(count: int, is_tested: bool, is_limited: bool) -> str:
    """Why columns that carry signal are not kept."""
    if is_tested:
        found = "1 more carries signal" if count == 1 else f"{count:,} more carry signal"
    else:
        found = f"The strategy picks {count:,} more"
    if is_limited:
        return f"{found}, but stronger ones fill the allowed number."
    return f"{found}, but {'it adds' if count == 1 else 'they add'} little to what the kept ones say."


def _answer_without_suspects(dataset: Dataset, plan: Plan, choice: Choice, proven: Proven | None) -> str:
    suspects = list(compress(dataset.names, plan.suspect))
    others = list(compress(dataset.names, choice.kept & ~plan.suspect))
    answer = f"keep {quoted(others, most=6)}" if others else "nothing is kept"
    if others and proven and proven.without_suspects:
        answer += f", for a score of {proven.without_suspects.kept:.3g} in place of {proven.proof.kept:.3g}"
    pronoun = "it" if len(suspects) == 1 else "them"
    return f"{quoted(suspects, most=4)} may give the answer away. Without {pronoun}, {answer}."
