"""Renames the buffers and scalars whose names are keywords or built-ins of the kernel's language.

The source may use such a word in both senses, as in `step(edge, x) * step`. The tokens around it
tell which is meant. Any other name is left as it is.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from accy.errors import InvalidArtifact
from accy.model.device import ArtifactFormat
from accy.model.kernel import Kernel
from accy.pipelines.reserved import OPERATORS, RESERVED, STATEMENTS, STRUCTS, TYPES, VALUES

_WORD = re.compile(r"[\w\x80-\U0010ffff]+")
_TOKEN = re.compile(
    rf"""
    (?P<ignored> //[^\n]* | /\*.*?\*/ | "(\\.|[^"\\\n])*" | '(\\.|[^'\\\n])*' | \\\n
                 | ^[ \t]*\#(?![ \t]*define)[^\n]* )
    | (?P<macro> ^[ \t]*\#[ \t]*define[ \t]+\w+ )
    | \.?[0-9][\w.]* | {_WORD.pattern} | -> | :: | \n | \S
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_SWIZZLE = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|[stpq]{1,4}")
_BETWEEN_STATEMENTS = (";", "{", "}")


class _Use(NamedTuple):
    """A token, between the two before it and the two after it."""

    earlier: str
    before: str
    word: str
    after: str
    later: str
    start: int

    @property
    def is_member(self) -> bool:
        return self.before in (".", "->", "::")

    @property
    def follows_a_type(self) -> bool:
        return _is_term(self.before) and not STATEMENTS.fullmatch(self.before)

    @property
    def is_no_operand(self) -> bool:
        """Whether the word is called, or is a type or a namespace. A parameter cannot be."""
        return self.after in ("(", "{", "::") or _is_term(self.after)


def with_legal_names(kernel: Kernel) -> Kernel:
    """The kernel, with clashing parameters renamed in its declaration and in its source.

    Raises InvalidArtifact if a word in the source could be either the parameter or the language's.
    """
    text, uses = str(kernel.code), [*_uses(str(kernel.code))]
    in_use = {use.word for use in uses if use.is_no_operand and not use.is_member}
    # In C++, `name(...)` or `name{...}` may initialise a variable, so a word that is declared as
    # one is no built-in.
    if kernel.format is ArtifactFormat.CUDA_PTX:
        in_use -= {use.word for use in uses if use.follows_a_type and use.after in (";", ",", "{")}
    buffers = [buffer.name for buffer in kernel.buffers]
    legal = {
        name: f"accy_{re.sub('[^A-Za-z0-9]', '', name)[:40] or 'name'}_{position}"
        for position, name in enumerate([*buffers, *(scalar.name for scalar in kernel.scalars)])
        if RESERVED[kernel.format].fullmatch(name) or name in in_use
    }
    for use in reversed([each for each in uses if each.word in legal]):
        is_parameter = _is_parameter(use, use.word in buffers, kernel.format)
        if is_parameter is None:
            line = text.count("\n", 0, use.start) + 1
            raise InvalidArtifact(
                f"kernel {kernel.target!r}: in line {line}, {use.word!r} could be your parameter "
                f"or the language's own word; call the parameter 'my_{use.word}', both where it "
                "is declared and in the source"
            )
        if is_parameter:
            text = text[: use.start] + legal[use.word] + text[use.start + len(use.word) :]
    return replace(
        kernel,
        buffers=tuple(replace(b, name=legal.get(b.name, b.name)) for b in kernel.buffers),
        scalars=tuple(replace(s, name=legal.get(s.name, s.name)) for s in kernel.scalars),
        code=text,
    )


def _uses(text: str) -> Iterator[_Use]:
    tokens, in_macro = [(";", 0)] * 2, False
    for match in _TOKEN.finditer(text):
        if match["macro"] or (in_macro and match[0] == "\n"):
            in_macro = bool(match["macro"])
            # This token keeps a macro's words apart from the code around it.
            tokens.append(("#", 0))
        elif not match["ignored"] and match[0] != "\n":
            tokens.append((match[0], match.start()))
    words = [word for word, _ in tokens] + [";"] * 2
    for at, (word, start) in enumerate(tokens[2:], 2):
        yield _Use(words[at - 2], words[at - 1], word, words[at + 1], words[at + 2], start)


def _is_term(token: str) -> bool:
    """Whether the token is a name or a number."""
    return bool(_WORD.match(token)) and not OPERATORS.fullmatch(token)


def _is_parameter(use: _Use, is_buffer: bool, format: ArtifactFormat) -> bool | None:
    """Whether this use of a word means the parameter, or None if the source is ambiguous.

    A variable or a field of the same name counts too, so that all its uses are renamed together.
    """
    is_cuda = format is ArtifactFormat.CUDA_PTX
    if use.is_no_operand:
        return False
    if use.is_member:
        return is_cuda or not _SWIZZLE.fullmatch(use.word)
    if use.after == "[":  # `delete[]` and `float[](...)` have no index.
        return use.later != "]" or use.follows_a_type
    if is_cuda and STRUCTS.fullmatch(use.word) and use.after in (".", "->"):
        return False
    if VALUES[format].fullmatch(use.word):
        return use.later == "length" if is_buffer else None
    if STATEMENTS.fullmatch(use.word):
        return use.before not in (*_BETWEEN_STATEMENTS, ")", ":", "else")
    if is_cuda and TYPES.fullmatch(use.word):
        return _is_parameter_and_not_a_type(use)
    return True


def _is_parameter_and_not_a_type(use: _Use) -> bool | None:
    """Tells a parameter named like a type from that type, or gives None if it cannot.

    Casts, pointers and templates look much like arithmetic, as in `(half) * x`.
    """
    if use.after not in ("*", "&", ")", ">", ","):
        return True
    if use.before in _BETWEEN_STATEMENTS or use.follows_a_type:
        return False
    if use.after in ("*", "&"):
        if use.later in (")", ">", ",", "*"):
            return False
        return None if use.before in ("(", ",") else True
    match use.before, use.after:
        case "(", ")":
            return _is_term(use.earlier) and use.earlier not in ("sizeof", "alignof", "return")
        case ("<", ">" | ",") | (",", ">"):
            return False
    return True
