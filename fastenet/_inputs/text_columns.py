"""Refuse a text column that is no category: numbers or dates read as text, or an identifier."""

import re

import numpy as np

from .labels import UNKNOWN, Labels, as_names

# As people, databases and spreadsheets write them.
_MISSING_MARK = re.compile(
    r"|-+|\.|\?+|n\.?/?a\.?|<na>|na[nt]|nil|none|null|missing|unknown|\\n|#n/?a|#[a-z/0]+[!?]"
)
# With a sign, a currency, separators of thousands or decimals, an exponent or a per cent sign.
_NUMBER = re.compile(
    r"[-+\u2212(]?[$€£¥]? ?(\d+([., '\xa0\u202f]\d{3})*([.,]\d*)?|[.,]\d+|inf)"
    r"(e[-+]?\d+)? ?[%$€£]?\)?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}[-/]\d\d|\d\d?/\d{4}"
    rf"|(\d\d?[-/. ]*)?{_MONTH}[-/ ]*(\d\d?,? )?\d{{2,4}}"
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})([t ,:]+\d\d?:\d\d.*)?")

_FEW_LEVELS = 10  # so few are a category, unless they are all numbers
_MANY_LEVELS = 30  # more than the chromosomes, which are mostly numbers too
_MANY_DATES = 24  # more than the months of two years
_STRAY_ROWS = 0.01  # between those two, words in so small a share of the rows are stray cells
_IDENTIFIER = 0.9  # distinct values a row


def require_category(labels: Labels, name: str) -> None:
    """For a column of text that the caller has not declared a category."""
    texts, count = as_names(labels.distinct), labels.distinct.size
    is_present = labels.codes != UNKNOWN
    n = int(is_present.sum())

    def refuse(problem: str, is_example: np.ndarray, remedy: str) -> ValueError:
        row = int((is_example[labels.codes] & is_present).argmax())
        return ValueError(
            f"{name} {problem}: row {row} is {texts[labels.codes[row]]!r:.60}. {remedy}. If its "
            "values really are levels, declare it a category (in pandas, astype('category'))."
        )

    plain = [text.strip().casefold() for text in texts]
    is_mark = np.array([_MISSING_MARK.fullmatch(each) is not None for each in plain])
    is_number = np.array([_NUMBER.fullmatch(each) is not None for each in plain])
    is_word = ~is_number & ~is_mark
    is_stray = np.count_nonzero(is_word[labels.codes] & is_present) <= max(_STRAY_ROWS * n, 1)
    is_many = count > _MANY_LEVELS or (count > _FEW_LEVELS and is_stray)
    if is_number.any() and (not is_word.any() or (is_many and is_number.mean() > 0.5)):
        is_odd = np.array([not _is_float(each) for each in plain]) & is_number
        example = next(each for each in (is_word, is_mark, is_odd, is_number) if each.any())
        raise refuse("holds numbers as text", example, "Mend such cells, and convert it to numbers")
    if count > _FEW_LEVELS:
        is_date = np.array([_DATE.fullmatch(each) is not None for each in plain])
        if count > _MANY_DATES and is_date.any() and (is_date | is_number).mean() > 0.5:
            raise refuse("holds dates as text", is_date, "Convert it to a number, such as days")
        if count > _IDENTIFIER * n:
            problem = f"has {count:,} different values in {n:,} rows, like an identifier"
            raise refuse(problem, ~is_mark, "Drop it")


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
