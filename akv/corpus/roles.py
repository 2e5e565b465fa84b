"""Relations as people write them: `FS`, `father-son`, `Son,Father`, `sisters`, `cousin`."""

import re
import unicodedata
from collections.abc import Mapping

from akv.corpus.family import RELATIONS, KinPair, relation_of
from akv.errors import AkvError

# A role's generation, and its sex where the word tells it.
_ROLES = {
    **dict.fromkeys(("father", "dad"), ("parent", "m")),
    **dict.fromkeys(("mother", "mum", "mom"), ("parent", "f")),
    "parent": ("parent", None),
    "son": ("child", "m"),
    "daughter": ("child", "f"),
    "child": ("child", None),
    "brother": ("sibling", "m"),
    "sister": ("sibling", "f"),
    **dict.fromkeys(("sibling", "twin"), ("sibling", None)),
}
_CODES = {
    "FS": "father son", "FD": "father daughter", "MS": "mother son", "MD": "mother daughter",
    "BB": "brother brother", "SS": "sister sister", "BS": "brother sister", "SB": "sister brother",
}  # fmt: skip
_OTHER_RELATIVES = re.compile(
    r"cousin|spouse|husband|wife|partner|married|uncle|aunt|nephew|niece|grand|half|step|in.?law|adopt|foster"
    r"|\brelatives?\b|\bother\b"
)


def parse_relation(first: str, second: str, text: str, sexes: Mapping[str, str]) -> KinPair | None:
    """The pair with the parent first, or None for a relative who is not a parent, child or full sibling."""
    text = unicodedata.normalize("NFKC", text)
    spelt = _CODES.get(re.sub(r"[\W_]", "", text).upper(), text).casefold()
    if _OTHER_RELATIVES.search(spelt):
        return None
    words = [word.removesuffix("s") for word in re.findall(r"[^\W_]+", spelt) if word not in ("and", "to")]
    roles = [_ROLES[word] for word in words if word in _ROLES]
    if len(words) == len(roles) == 1:
        if roles[0][0] != "sibling":
            raise AkvError(
                f"'{text}' does not say who is whose; give both roles in the columns' order, as in father-son"
            )
        roles = [roles[0], roles[0] if spelt.strip().endswith("s") else ("sibling", None)]
    elif len(words) != 2 or sorted(role for role, _ in roles) not in (["child", "parent"], ["sibling"] * 2):
        raise AkvError(
            f"unknown relation '{text}'; use {', '.join(RELATIONS)}, two roles such as father-son, "
            "or for other relatives a word such as cousin, spouse or relative"
        )
    people = [(first, *roles[0]), (second, *roles[1])]
    people.sort(key=lambda person: person[1] == "child")
    # Where neither role nor clip tells a sex, the person has no audio, and the pair only links a family.
    first_sex, second_sex = (sex or sexes.get(name, "m") for name, _, sex in people)
    return KinPair(people[0][0], people[1][0], relation_of(first_sex, second_sex, siblings=people[0][1] == "sibling"))
