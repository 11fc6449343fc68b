"""The order of the labels of common rating scales, in English and Chinese."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

# From the lowest step to the highest. Commas part the words for one step.
_LADDERS = [
    "none,no | lowest,minimal | very low | low,lo,lower | medium low,lower middle,below average"
    " | medium,mid,med,middle,moderate,average,normal,intermediate | medium high,upper middle,above average"
    " | high,hi,higher,upper | very high | highest,critical,extreme,urgent",
    "terrible,awful,worst | very poor,very bad | poor,bad | below average"
    " | fair,average,ok,okay,neutral,medium,acceptable,satisfactory | above average | good | very good,great"
    " | excellent,premium | outstanding,best,ideal,perfect",
    "never | almost never,very rarely | rarely,seldom | occasionally | sometimes | often,frequently"
    " | usually,very often,most of the time | almost always | always",
    "never | yearly | monthly | weekly | daily",
    "none,no,absent,normal,healthy | minimal,very mild | mild,minor,slight | moderate | moderately severe"
    " | severe,major,serious | very severe | critical,extreme | fatal",
    "not at all | a little,slightly | somewhat | moderately | quite a bit | very,very much,a lot | extremely",
    "xxs | xs,tiny,very small | s,small | m,medium | l,large,big | xl,very large,extra large,huge | xxl",
    "much worse | worse | slightly worse | same,about the same,no change,unchanged | slightly better"
    " | better | much better",
    "very negative | negative | somewhat negative | neutral | somewhat positive | positive | very positive",
    "very easy | easy | medium,moderate,normal,neutral | hard,difficult | very hard,very difficult",
    "beginner,novice | intermediate | advanced | expert",
    "very weak | weak | medium,moderate | strong | very strong",
    "cold | cool | mild | warm | hot",
    "detractor | passive | promoter",
    "no | maybe | yes",
    "i | ii | iii | iv | v",
    "无 | 极低,非常低 | 很低 | 低 | 较低,偏低,中低 | 中,中等,一般,正常"
    " | 较高,偏高,中高 | 高 | 很高 | 极高,非常高",
    "极差,非常差 | 很差,非常不好 | 差,不好,不及格,不合格,差评 | 较差 | 及格,合格 | 中,中等,一般,中评"
    " | 较好,比较好 | 良,良好,好,好评 | 很好 | 优,优秀,非常好,极好",
    "从不,从来不,从未,没有 | 很少,极少 | 偶尔 | 有时 | 经常,常常 | 总是,一直",
    "无,正常 | 轻微 | 轻,轻度 | 中,中度 | 重,重度,严重 | 极重,极重度,危重",
    "很小 | 小 | 较小 | 中,中等 | 较大 | 大 | 很大,特大",
    "很弱 | 弱 | 较弱 | 中,中等,一般 | 较强 | 强 | 很强",
    "负面,消极 | 中性,中立 | 正面,积极",
    "初级 | 中级 | 高级",
]

# Scales that run from a word's opposite, through a neutral middle, to the word.
_OPPOSITES = {
    "agree": "disagree",
    "satisfied": "dissatisfied,unsatisfied",
    "likely": "unlikely",
    "important": "unimportant",
    "happy": "unhappy",
    "useful": "useless",
    "helpful": "unhelpful",
    "interested": "uninterested",
    "confident": "unconfident",
    "comfortable": "uncomfortable",
    "approve": "disapprove",
    "support": "oppose",
    "like": "dislike",
}
_CHINESE_WORDS = "同意 满意 赞同 赞成 认同 符合 重要 喜欢 可能 愿意 幸福 支持 了解 健康"
# From the weakest to the strongest; the empty one is the word by itself.
_DEGREES = "slightly ,a little ,有点 | somewhat ,tend to ,moderately ,基本 | fairly ,quite ,mostly ,比较,较 |"
_DEGREES += " | very ,很 | strongly ,highly ,非常,十分,强烈 | extremely ,completely ,totally ,完全,极其,极"
_NEUTRAL = "neutral,undecided,neither,not sure,unsure,no opinion,一般,中立,不确定,说不清,无所谓,普通"


def scale_order(labels: Sequence[str]) -> list[str] | None:
    """The labels from lowest to highest, or None unless each is numbered or is a step of one known scale."""
    plain = [_plain(label) for label in labels]
    attempts = [[_leading_number(label) for label in labels]]
    # "Low risk" and "high risk" are "low" and "high".
    for words in plain, _without_shared_parts(plain):
        attempts += [[scale.get(word) for word in words] for scale in _scales()]
    for steps in attempts:
        if None not in steps and len(set(steps)) == len(steps):
            return [label for _, label in sorted(zip(steps, labels, strict=True))]
    return None


def _plain(label: str) -> str:
    words = " ".join(re.split(r"[\s_.,-]+", unicodedata.normalize("NFKC", label).casefold())).strip()
    return "neither" if words.startswith(("neither ", "既不")) else words


def _leading_number(label: str) -> float | None:
    """Of "2 - fair", "10-20" or "grade 3". "<10" comes just before 10, and ">10" just after."""
    found = re.search(r"((?<!\w)-)?\d+(\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", label))
    if found is None:
        return None
    before = label[: found.start()].casefold()
    if re.search("<|≤|under|below|less", before) or "以下" in label:
        return float(found.group()) - 1e-6
    if re.search(">|over|above|more", before):
        return float(found.group()) + 1e-6
    return float(found.group())


def _without_shared_parts(labels: list[str]) -> list[str]:
    """Less the words, or in Chinese the characters, that all labels start or end with."""
    separator = " " if all(label.isascii() for label in labels) else ""
    parts = [label.split() if separator else list(label) for label in labels]
    while all(len(part) > 1 and part[0] == parts[0][0] for part in parts):
        parts = [part[1:] for part in parts]
    while all(len(part) > 1 and part[-1] == parts[0][-1] for part in parts):
        parts = [part[:-1] for part in parts]
    return [separator.join(part) for part in parts]


@cache
def _scales() -> list[dict[str, float]]:
    """For each scale, the step of each of its labels."""
    scales = [_steps(ladder) for ladder in _LADDERS]
    for word, opposites in _OPPOSITES.items():
        scale = _two_sided(word, [*opposites.split(","), f"not {word}"])
        scales.append(scale | {f"not very {word}": -0.5, f"not at all {word}": -9, f"not {word} at all": -9})
    for word in _CHINESE_WORDS.split():
        scales.append(_two_sided(word, [f"不{word}"]) | {f"不太{word}": -0.5})
    return scales


def _steps(ladder: str) -> dict[str, float]:
    scale: dict[str, float] = {}
    for step, words in enumerate(ladder.split("|")):
        scale |= {word.strip(): step for word in words.split(",")}
    return scale


def _two_sided(word: str, opposites: list[str]) -> dict[str, float]:
    scale: dict[str, float] = dict.fromkeys(_NEUTRAL.split(","), 0)
    for degree, strength in _steps(_DEGREES).items():
        for base, sign in [(word, 1), *((opposite, -1) for opposite in opposites)]:
            for label in f"{degree} {base}", f"{base} {degree}", degree + base:
                scale[label.strip()] = sign * (1 + strength)
    return scale
