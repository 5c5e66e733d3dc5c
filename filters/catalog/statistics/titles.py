"""What a column's title says of its cells."""

import re
from typing import Literal

from shapefilters.io.tables import key_of

Meaning = Literal["measure", "code", "group", "identifier", "date", "remark"]


def any_of(words: str) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(words.split())})s?")


_MEANINGS: dict[Meaning, re.Pattern[str]] = {
    "measure": any_of(
        "age year yr month week day hour time duration dose weight mass height size length width depth "
        "diameter area volume count score bmi bsa pressure angle ratio percent temperature latitude "
        "longitude visit change"
    ),
    "code": any_of(
        "site centre center hospital clinic scanner machine batch sex gender side class type category cat "
        "cohort arm treatment treated condition genotype species genus taxon diagnosis operator observer "
        "rater region population locality country strain litter cage family ethnicity race status code"
    ),
    "group": any_of(r"\w*group \w*gruppe"),
    "date": any_of(r"\w*date datum dob dod birthday born"),
    "remark": any_of("note comment remark description reason bemerkung kommentar"),
    "identifier": any_of(
        r"\w*(patient|subject|case|study|record|scan)id id mrn pid uid number no nr num # record accession "
        "catalog catalogue row unnamed serial patient subject individual specimen animal participant zip "
        "phone surname name initial"
    ),
}
_PERSONAL = re.compile(
    r"(table|(patient|subject|donor|family|first|last|given|full|middle|maiden|sur|fore|vor|nach)s?)?names?"
    r"|initials|(home|street|e?mail)?address|street|post(al)?code|zip(code)?|(tele)?phone(number|no)?|e?mail"
)
_COUNTING = {"number", "no", "nr", "num", "n", "#"}
_JOINING = {"of", "at", "in", "since", "after", "before", "per", "by", "to", "from"}


def words_of(title: str) -> list[str]:
    """The words of a column's title."""
    return re.findall(r"[^\W\d_]+|#", key_of(title))


def has_word(title: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_of(title)))


def is_personal(title: str) -> bool:
    """Whether a column tells who someone is, or where they live."""
    return bool(_PERSONAL.fullmatch("".join(words_of(title))))


def meaning_of(title: str) -> Meaning | None:
    """That of the title's main word: `size class` is a code, `age at diagnosis` a measure.

    A word such as `id` decides only if no other does, so that `site id` is a code too.
    """
    words = words_of(title)
    end = next((place for place, word in enumerate(words) if place and word in _JOINING), len(words))
    if words[end : end + 1] == ["of"] and words[end - 1] in _COUNTING:
        return "measure"
    found = [name for word in words[:end][::-1] for name, known in _MEANINGS.items() if known.fullmatch(word)]
    return min(found, key=lambda name: name == "identifier", default=None)
