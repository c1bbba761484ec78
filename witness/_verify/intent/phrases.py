"""The few things that code has to recognise in a person's words, in the commoner languages."""

import re
import unicodedata
from collections.abc import Sequence

_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")


def _any_of(words: str, fragments: str = "") -> re.Pattern[str]:
    """Match any of `words` as a whole word, or any of `fragments` anywhere.

    Fragments are for languages that join or inflect their words.
    """
    whole = rf"(?<!\w)(?:{'|'.join(words.split()).replace('~', ' ')})(?!\w)"
    return re.compile("|".join([whole, *fragments.replace("~", r"\s").split()]), re.IGNORECASE)


_SCOPING = _any_of(
    r"""only just solely exclusively alone untouched unchanged intact except
    (?:nothing|anything|nowhere|anywhere)~(?:else|but|outside|other|beyond) no~other
    (?:limit|restrict|confine|scope|keep)\w*~(?:\S+~){0,4}(?:to|within|inside) stay~(?:with)?in
    stick~to stay~(?:out|inside|away) keep~out hands~off off.limits
    (?:not|don'?t|never|without|avoid|no)~(?:\w+~){0,2}(?:touch|chang|modif|edit|alter)\w*
    (?:leave|keep)~(?:\S+~){1,6}(?:as~(?:it~|they~)?(?:is|are)|as-is|be|the~same) within outside
    (?:stays?|remains?)~(?:as|the~same) nothing~more and~nothing other~than apart~from read.only
    nur ausschlie(?:ß|ss)lich lediglich nichts?~(?:\w+~)?(?:anfassen|ändern)
    seulement uniquement seule?s?
    ne~\w+~(?:que|pas) s[oó]lo solamente [uú]nicamente no~(?:toques|cambies|modifiques)
    apenas somente só soltanto alleen enkel tylko wyłącznie pouze jen endast bara kun vain csak
    doar numai sadece yalnızca hanya saja chỉ μόνο только лишь тільки лише
    не~(?:трогай|меняй)\w*
    (?:this|that|these|those)~(?:\w+~)?(?:function|method|class|file|module|line|test|block|part)s?
    diese~(?:funktion|methode|datei) cette~(?:fonction|méthode) esta~fun(?:ción|ção)""",
    r"""\w만(?!\w) 오직 건드리지 바꾸지 수정하지 だけ のみ 以外 限定 触らな 変更しな 只 仅 僅
    不要[动動改修碰] 别[动改碰] فقط רק केवल सिर्फ เท่านั้น เฉพาะ
    (?<!\w)[이그]~(?:함수|메서드|파일|부분)
    この(?:関数|メソッド|ファイル) 这个(?:函数|方法|文件)""",
)
_BROADENING = _any_of(
    r"""across~(?:all|the) every everywhere throughout consistently (?:system|project|repo).wide
    (?:whole|entire)~(?:codebase|repo\w*|project|system) in~all all~(?:\S+~){0,2}(?:files|modules)
    überall jede[rnms]? partout chaque tou(?:te)?s~les tod[oa]s~l?[oa]s cada ovunque ogni
    везде во~всех кажд\w+""",
    "전체 모든 전반 일관되게 すべて 全て 全体 一貫 所有 全部 每个 每個",
)
_COMMENTS = _any_of(
    r"""comments? commented docstrings? jsdoc javadoc godoc rustdoc document(?:ation|ed)?
    todos?(?=:) (?:licen[cs]e|copyright)~(?:headers?|notices?) typos? spelling""",
    "kommentar commentaire coment[aá]rio commento комментари 주석 독스트링 コメント 注释 註釋 註解",
)
_PROSE = _any_of(
    r"""readme docs? manual guide tutorial changelog release~notes prose wording reword rephrase
    paragraphs? sentences? essay article chapter blog proofread translat\w+ typos? spelling
    grammar markdown draft (?:this|the)~text""",
    r"[dD]o[ck]ument документ 문서 리드미 문장 오타 ドキュメント 文書 文章 文档 文檔 说明 說明",
)
_YES = (
    r"ok(?:ay)?|y|yes|yep|yeah|sure|lgtm|approved?|go ahead|proceed|continue|(?:sounds|looks) good"
    r"|ja|oui|s[ií]|sim|да|네|응|좋아요?|はい|好的?|可以"
)
_ASSENT = re.compile(
    rf"\W*(?:{_YES})(?:\W+(?:{_YES}|please|thanks|do it|do that|go|to me))*\W*", re.IGNORECASE
)


def normalised(text: str) -> str:
    """Remove the differences that copying makes: line wraps, curly quotes and Unicode forms."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY).split())


def _loosely(text: str) -> str:
    """Also remove the differences that retyping makes: letter case and Markdown's marks."""
    return normalised(re.sub(r"`|\*\*", "", text)).casefold()


def _core(quote: str) -> str:
    """Remove the marks that a writer puts around a quote."""
    return re.sub(r"""^(?:[ "'…]|\.\.\.)+""", "", _loosely(quote)).rstrip(""" "'….,;:!?。""")


def quotes(quote: str, turn: str) -> bool:
    """Whether `quote` is in `turn`, and is more than a letter that any turn would have."""
    if sum(map(str.isalnum, quote)) >= 2:
        return _core(quote) in _loosely(turn)
    quote, turn = normalised(quote), normalised(turn)
    # A short value such as "5" or "-1" counts only where it stands on its own.
    alone = rf"(?<!\w){re.escape(quote)}(?!\w)"
    return bool(quote.strip(".,") and re.search(alone, turn, re.ASCII if quote.isascii() else 0))


def sentences_around(quote: str, turn: str) -> str:
    before, found, after = _loosely(turn).partition(_core(quote) or quote)
    end = r"[.!?] |[。！？]"
    rest = "" if found[-1:] in ".!?。！？" else re.split(end, after)[0]
    return re.split(end, before)[-1] + found + rest


def limits_scope(turn: str) -> bool:
    return bool(_SCOPING.search(normalised(turn)))


def broadens(turns: Sequence[str]) -> bool:
    """Whether a turn asks for something everywhere."""
    return any(_BROADENING.search(normalised(turn)) for turn in turns)


def asks_for_comments(words: str) -> bool:
    return bool(_COMMENTS.search(normalised(words)))


def asks_for_prose(words: str) -> bool:
    return bool(_PROSE.search(normalised(words)))


def is_assent(turn: str) -> bool:
    """Whether a turn is a bare yes, which approves an agent's words and adds no others."""
    return len(turn) < 80 and bool(_ASSENT.fullmatch(normalised(turn)))
