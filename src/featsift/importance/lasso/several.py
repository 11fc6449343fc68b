"""The Lassos of several targets as one result. Each target has a model and a penalty of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.importance.lasso.results import LassoImportance, LassoPath
from featsift.importance.pooling import effect_scale, mean_importance, pooled_notices
from featsift.results.records import SEVERAL_TARGETS
from featsift.studies import Studies


@dataclass(kw_only=True, repr=False, eq=False)
class PooledLassoPath(LassoPath):
    """A `LassoPath` of several targets, whose `effects` give each target equal say."""

    mean_effects: np.ndarray

    @property
    def effects(self) -> np.ndarray:
        """Alphas x columns: the mean size of the coefficients, each against its target's spread."""
        return self.mean_effects


def pooled_lasso(studies: Studies, results: Sequence[LassoImportance], standardize: bool) -> LassoImportance:
    """With one target, its own result."""
    if len(results) == 1:
        return results[0]
    scales = []
    for study, result in zip(studies.each, results, strict=True):
        is_of_changes = any(notice.code == "target_filtered" for notice in result.warnings)
        effects = result.values.tolist() if standardize else []
        scales.append(effect_scale(study.dataset, effects, is_of_changes))
    term_names = _all_terms(results)
    skills = [result.skill for result in results if result.skill is not None]
    return LassoImportance(
        **vars(mean_importance(studies, results, scales)),
        coef=np.vstack([result.coef for result in results]),
        intercept=np.hstack([result.intercept for result in results]),
        term_names=term_names,
        term_coef=np.vstack([_on_terms(own.term_coef, own.term_names, term_names) for own in results]),
        sign=np.zeros_like(results[0].sign),
        z=np.max([result.z for result in results], axis=0),
        # Penalties that were chosen are in each target's own units.
        alpha=float("nan") if skills else results[0].alpha,
        gap=max(result.gap for result in results),
        loss=SEVERAL_TARGETS,
        classes=_outputs(studies, results),
        skill=float(np.mean(skills)) if skills else None,
        curve=None,
    )


def pooled_path(studies: Studies, paths: Sequence[LassoPath], are_alphas_given: bool) -> LassoPath:
    """With one target, its own path. Unless they were given, penalties are shares of each one's largest."""
    if len(paths) == 1:
        return paths[0]
    first = paths[0]
    term_names = _all_terms(paths)
    scales = [effect_scale(study.dataset, of_changes=False) for study in studies.each]
    effects = [np.abs(path.effects) / scale for path, scale in zip(paths, scales, strict=True)]
    by_target = dict(zip(studies.names, paths, strict=True))
    pooled = PooledLassoPath(
        alphas=first.alphas if are_alphas_given else first.alphas / (first.alphas[0] or 1),
        names=first.names,
        coefs=_side_by_side([path.coefs for path in paths]),
        intercepts=np.column_stack([path.intercepts for path in paths]),
        term_names=term_names,
        term_coefs=_side_by_side([_on_terms(own.term_coefs, own.term_names, term_names) for own in paths]),
        gaps=np.max([path.gaps for path in paths], axis=0),
        loss=SEVERAL_TARGETS,
        classes=_outputs(studies, paths),
        warnings=pooled_notices({name: path.warnings for name, path in by_target.items()}),
        frame_library=first.frame_library,
        target_description=" ".join(path.target_description for path in paths),
        by_target=by_target,
        mean_effects=np.mean(effects, axis=0),
    )
    curves = []
    for path in paths:
        if path.cv_loss is not None and path.cv_error is not None:
            at_largest_penalty = abs(path.cv_loss[path.alphas.argmax()]) or 1
            curves.append([path.cv_loss / at_largest_penalty, path.cv_error / at_largest_penalty])
    if curves:
        losses, errors = np.mean(curves, axis=0)
        pooled.cv_loss, pooled.cv_error, pooled.alpha = losses, errors, float(pooled.alphas[losses.argmin()])
    return pooled


def _outputs(studies: Studies, results: Sequence[LassoImportance | LassoPath]) -> list[str]:
    """A name for each row of coefficients. A target of three classes or more has a row for each."""
    outputs = []
    for name, result in zip(studies.names, results, strict=True):
        if len(result.classes) > 2:
            outputs += [f"{name}: {label}" for label in result.classes]
        else:
            outputs.append(name)
    return outputs


def _all_terms(results: Sequence[LassoImportance | LassoPath]) -> list[str]:
    """A level may occur only in the rows of some targets."""
    return list(dict.fromkeys(term for result in results for term in result.term_names))


def _on_terms(coefs: np.ndarray, own_terms: list[str], all_terms: list[str]) -> np.ndarray:
    position_of = {term: position for position, term in enumerate(all_terms)}
    widened = np.zeros((*coefs.shape[:-1], len(all_terms)))
    widened[..., [position_of[term] for term in own_terms]] = coefs
    return widened


def _side_by_side(coefs: list[np.ndarray]) -> np.ndarray:
    """Alphas x outputs x columns."""
    return np.concatenate([own[:, None] if own.ndim == 2 else own for own in coefs], axis=1)
