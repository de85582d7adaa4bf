import pytest

from bemps_core.data.reading import Reading
from bemps_core.data.sources import read_split
from bemps_core.errors import UserError

PLAIN = "".join(f"Order {n} has not come and I would like my money back\n" for n in range(200))


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "a.csv").write_bytes(content)
        split = read_split(tmp_path / "a.csv", Reading(encoding=encoding))
        return split.frame["text"].tolist(), " ".join(split.notes)

    return read


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "I can’t pay the £5"),
        ("mac-roman", "It’s the résumé that won’t open"),
        ("cp1250", "Przesyłka nie dotarła i proszę o zwrot pieniędzy"),
        ("cp1251", "Посылка так и не пришла"),
        ("gbk", "我的包裹还没有到请帮忙"),
        ("utf-16", "Die Größe stimmt nicht"),
    ],
)
def test_another_encoding_is_found_from_one_line_and_named(read, encoding, text):
    texts, said = read(f"text\n{PLAIN}{text}\n".encode(encoding))
    assert (texts[-1], "is not UTF-8, and was read as" in said) == (text, True)


@pytest.mark.parametrize("bad", [b"f\xfcr 5 \x80", b"cut in the middle \xf0\x9f"])
def test_a_bad_byte_spoils_nothing_else_and_its_line_is_named(read, bad):
    texts, said = read("text\nschöne Grüße\n".encode() + bad + b"\nthe end\n")
    assert (texts[0], len(texts), "line 3:" in said) == ("schöne Grüße", 3, True)


def test_utf8_needs_no_word_even_with_a_replacement_character(read):
    assert read("text\né \ufffd\n".encode("utf-8-sig")) == (["é \ufffd"], "")


def test_the_users_encoding_is_obeyed(read):
    assert read(b"text\n\xa3\n", "cp1250") == (["Ł"], "")
    with pytest.raises(UserError, match='"klingon" is not an encoding'):
        read(b"text\na\n", "klingon")
