"""Finds the folder for a kind of file, such as `skills/` for "every skill file" or "스킬 파일"."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

_FILES = r"(?:files?|scripts?|modules?|dateien)\b|파일|ファイル|文件"
_KIND = re.compile(
    r"(?i)\b(?:every|each|all)(?: single| of| the| our| my)* (?=([\w.-]*\w)(?![\w/]|\.\w))"
    rf"|(?<![A-Za-z/*.-])([A-Za-z][A-Za-z0-9_]*)`?[ -]?(?={_FILES})"
    r"|\b(?:fichiers?|ar(?:ch|qu)ivos?)(?: de)? (\w+)"
    r"|([가-힣]+?) ?(?=파일|폴더)|([ァ-ヶー]+?)の?(?=ファイル|フォルダ)|(\w\w)(?=文件)"
    r"|(?:모든|전체|각) (?!파일)([가-힣]+?)(?=들?(?:에서|에|의|[을를은는이가])?(?!\w))"
    r"|(?:すべて|全て)の(?!ファイル)([ァ-ヶー]+)"
)
_QUANTIFIERS = ("모든", "전체", "전부", "모두", "다른", "나머지")
# The usual words that are not borrowed from English.
_NATIVE = {
    "doc": "문서 文档 文檔",
    "config": "설정 配置",
    "test": "测试 測試",
    "skill": "技能",
    "template": "模板",
    "script": "脚本",
    "component": "组件",
    "example": "예제 示例",
}
# Korean and Japanese spell an English word by ear, and do not tell these sounds apart.
_SOUNDS = str.maketrans("rvfcqzj", "lbpkkgg", "aeiouywh")


def folders_for_kinds(words: str, paths: Collection[str]) -> set[str]:
    """Return a folder for each kind of file in `words` that exactly one folder is named after."""
    kinds = {word.lower() for groups in _KIND.findall(words) for word in groups if word}
    parents = {PurePosixPath(path).parent for path in paths} if kinds else set()
    folders = {folder for parent in parents for folder in (parent, *parent.parents) if folder.name}
    found = set()
    for kind in kinds.difference(_QUANTIFIERS):
        named = [folder for folder in folders if _is_named_after(folder.name.lower(), kind)]
        if len(named) == 1:
            found.add(str(named[0]))
    return found


def _is_named_after(folder: str, kind: str) -> bool:
    kind = next((name for name, words in _NATIVE.items() if kind in words.split()), kind)
    if set(_numbers(kind)) & set(_numbers(folder)):
        return True
    heard = _consonants(_romanised(kind))
    return len(heard) > 1 and any(heard == _consonants(_as_said(f)) for f in _numbers(folder))


def _numbers(word: str) -> Iterator[str]:
    """Yield a word, and what its singular may be."""
    yield word
    for plural, singular in (("s", ""), ("es", ""), ("ies", "y")):
        if word.endswith(plural) and len(word) > len(plural) + 1:
            yield word.removesuffix(plural) + singular


def _romanised(word: str) -> str:
    """Spell Hangul or katakana in Latin letters, from Unicode's names. Other scripts give ""."""
    syllables = []
    for name in (unicodedata.name(letter, "") for letter in word.replace("ー", "")):
        if not name.startswith(("HANGUL SYLLABLE", "KATAKANA LETTER")):
            return ""
        sound = "" if "SMALL" in name else name.split()[-1].lower()
        # At the end of a Korean syllable, these are said as t, p and k.
        for written, said in (("s$", "t"), ("b$", "p"), ("(?<!n)g$", "k")):
            sound = re.sub(written, said, sound)
        syllables.append(sound)
    return "".join(syllables)


def _as_said(word: str) -> str:
    for written, said in (("r(?![aeiouy])", ""), ("c(?=[eiy])|t(?=ion)", "s"), ("x", "ks")):
        word = re.sub(written, said, word)
    return word


def _consonants(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", word.translate(_SOUNDS))
