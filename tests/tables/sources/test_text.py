import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rosenblatt.tables.reading import read_table
from rosenblatt.tables.sources import text


def table(words):
    return "word,n\n" + "".join(f"{word},1\n" for word in words)


@given(
    st.lists(st.text("a£°×→éÃМθ東🙂", min_size=1, max_size=4), min_size=1, max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
@settings(max_examples=100)
def test_unicode_is_never_taken_for_a_code_page(read, words, encoding):
    source, rows = read(table(words).encode(encoding))
    assert ([word for word, _ in rows], source.notes) == (words, [])


@pytest.mark.parametrize("word", ["Größe", "São Paulo", "crème", "“naïve”", "£5", "°C"])
def test_a_guess_is_said_aloud(tmp_path, word):
    (tmp_path / "t.csv").write_text(table([word, "x", "y"]), encoding="cp1252")
    with pytest.warns(UserWarning, match="Guessed that the text is in cp1252.*--encoding"):
        assert read_table(tmp_path / "t.csv", categorical="word")["word"][0] == word


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1250", "Łódź"), ("cp1251", "Москва"), ("cp932", "東京"), ("utf-16-be", "é")],
)
def test_the_option_settles_the_rest(read, encoding, word, any_block_size):
    content = gzip.compress(table([word] * 200).encode(encoding))
    source, rows = read(content, encoding=encoding)
    assert (rows, source.notes) == ([(word, "1")] * 200, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(40, 52, 2))
def test_the_sample_splits_no_character(read, monkeypatch, encoding, size):
    monkeypatch.setattr(text, "_SAMPLE", size)
    assert read(table(["🙂é"] * 20).encode(encoding))[1] == [("🙂é", "1")] * 20


@pytest.mark.parametrize("sample", [50, 10_000], ids=["past the sample", "within it"])
def test_damaged_characters_are_refused_or_replaced_and_counted(read, monkeypatch, sample):
    monkeypatch.setattr(text, "_SAMPLE", sample)
    monkeypatch.setattr(text, "_CHUNK", 64)
    content = table(["あ"] * 150).encode() + b"caf\xc3,1\n\xe5?,1\n"
    with pytest.raises(ValueError, match="--encoding utf-8"):
        read(content)
    source, rows = read(content, encoding="utf-8")
    assert [word for word, _ in rows[-3:]] == ["あ", "caf\ufffd", "\ufffd?"]
    assert source.notes == ["Replaced 2 damaged characters with \ufffd, the first on line 152."]


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_encoding(read, encoding):
    with pytest.raises(ValueError, match=f"no encoding called '{encoding}'"):
        read("a,b\n1,2\n", encoding=encoding)


def test_a_published_file_with_cut_characters(read, shared_data):
    path = shared_data / "as-found" / "googleplaystore_resaved.csv"
    with pytest.raises(ValueError, match="--encoding utf-8"):
        read(path)
    source, rows = read(path, encoding="utf-8")
    assert "漫\ufffd? Comics - Manga,Novel and Stories" in [row[0] for row in rows]
    assert source.notes[0].endswith("the first on line 303.")
