"""From a file to rows of cells."""

import csv
import dataclasses
import functools
import gzip
import re
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import charset_normalizer
import pandas as pd

from tracewire.errors import DataError, listed
from tracewire.io.layout import Layout
from tracewire.limits import require_memory, require_readable

MAX_TEXT_BYTES = 2_000_000_000
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 30_000
WORKBOOKS = (".xlsx", ".xlsm")
# Among all code pages, a few names in a table of digits are too little to go on.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"[^"]*"(?![^,;\t\n])')
COMMENT = re.compile(r"[ \t]*(#(?!N/A|NAME|NUM|NULL|NV|DIV|REF|VALUE)|%[ %]|//|```)")


@dataclasses.dataclass(frozen=True)
class Text:
    """A table as text, whose lines end in a line feed."""

    content: str
    separator: str
    where: str
    notes: list[str]

    @functools.cached_property
    def lines(self) -> list[str]:
        return self.content.split("\n")

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            line = line.replace("\t", " ").strip()
        try:
            row = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise DataError(f"{self.where} is not a table of text ({error})") from error
        return [cell.strip() for cell in row]

    def rows(self) -> list[tuple[int, list[str]]]:
        """The line number and cells of every line that is neither empty nor a comment."""
        found = ((number, self.cells(line)) for number, line in enumerate(self.lines, 1) if not COMMENT.match(line))
        return [(number, cells) for number, cells in found if any(cells)]


def first_lines(content: str) -> list[str]:
    """Enough lines to judge a table by: fewer if they are very long."""
    lines: list[str] = []
    start = 0
    while start < len(content) and len(lines) < SAMPLE_LINES and (len(lines) < 8 or start < SAMPLE_CHARACTERS):
        end = content.find("\n", start) % (len(content) + 1)
        lines.append(content[start:end])
        start = end + 1
    return lines


def ending(path: Path) -> str:
    """The file's ending in lower case, looking through .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def existing(path: Path) -> Path:
    if not path.exists():
        raise DataError(f"{path}: there is no such file")
    if path.is_file() and not path.stat().st_size:
        raise DataError(f"{path}: the file is empty")
    return path


def _check_size(size: int, path: Path) -> None:
    remedy = "save the numbers as .npy or Parquet, or keep fewer"
    if size > MAX_TEXT_BYTES:
        raise DataError(f"{path} holds {size / 1e9:.1f} GB of text or more, past the limit of 2 GB; {remedy}")
    require_memory(8 * size, f"reading {size / 1e6:,.0f} MB from {path}", remedy)


def _decoded(path: Path, encoding: str | None) -> tuple[str, str]:
    _check_size(path.stat().st_size, path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            chunks = []
            while chunk := file.read(1 << 27):
                chunks.append(chunk)
                _check_size(sum(map(len, chunks)), path)
        data = b"".join(chunks)
        if encoding:
            return data.decode(encoding), encoding
    except (OSError, EOFError, zlib.error, UnicodeError, LookupError) as error:
        raise DataError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error
    # The candidates come best first, but on a few names a code page can outscore valid UTF-8.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
    if match is None or "\0" in str(match):
        raise DataError(f"{path} is not text in a common encoding; name its --encoding, or save it as CSV or xlsx")
    return str(match), match.encoding


def _sniffed(content: str) -> str:
    """The separator of a typical line: titles and footnotes are seldom typical."""
    lines = [line for line in first_lines(content) if re.search(r"\w", line) and not COMMENT.match(line)]
    lines = sorted([line for line in lines if re.search(r"\d", line)] or lines or [""], key=len)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    typical = lines[len(lines) // 2]
    # The sniffer would take the tabs in aligned columns, or the decimal commas between spaces.
    if re.fullmatch(r"[^,;|:]*\d {2,}-?\d[^,;|:]*| *-?\d+,\d+( +-?\d+(,\d+)?)+ *", typical):
        return " "
    try:
        return sniffer.sniff(typical.replace('"', "").replace("'", ""), "\t;|,").delimiter
    except csv.Error:
        return " "


def _workbook(path: Path, sheet: str | None) -> Text:
    try:
        with zipfile.ZipFile(path) as archive:
            require_readable(sum(entry.file_size for entry in archive.infolist()) / 40, str(path), 200)
        with pd.ExcelFile(path, engine="openpyxl") as book:
            names = book.sheet_names
            if sheet not in (None, *names):
                raise DataError(f'{path} has no sheet "{sheet}"; it has {listed(names)}')
            sheets = (
                (name, pd.read_excel(book, name, header=None, dtype=object, na_filter=False))
                for name in names
                if sheet in (None, name)
            )
            name, cells = next((each for each in sheets if each[1].size), (names[0], pd.DataFrame()))
    except (OSError, KeyError, zipfile.BadZipFile, ParseError) as error:
        raise DataError(f"{path} is not a workbook that can be read ({error})") from error
    content = cells.replace(r"[\r\n]+", " ", regex=True).to_csv(header=False, index=False, lineterminator="\n")
    return Text(content, ",", str(path), [f'sheet "{name}" of {len(names)} (--variable)'] * (len(names) > 1))


def read_text(path: Path, layout: Layout) -> Text:
    if ending(existing(path)) in WORKBOOKS:
        text = _workbook(path, layout.variable)
    else:
        content, encoding = _decoded(path, layout.encoding)
        content = content.removeprefix("\ufeff")
        if "\r" in content:
            content = content.replace("\r\n", "\n").replace("\r", "\n")
        if any(line.count('"') % 2 for line in first_lines(content)):
            content = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), content)
        # Excel's own hint, which is not a row.
        content = re.sub(r"^sep=.(?=\n)", "", content, count=1) if content.startswith("sep=") else content
        named = {name: mark for mark, name in SEPARATORS.items()} | {"\\t": "\t"}
        separator = named.get(layout.separator, layout.separator) if layout.separator else _sniffed(content)
        if len(separator) != 1:
            raise DataError(f'the separator must be one character, "tab" or "space", not "{separator}"')
        note = f"{SEPARATORS.get(separator, separator)}-separated {encoding} text (--separator, --encoding)"
        text = Text(content, separator, str(path), [note])
    if not re.search(r"\w", text.content):
        raise DataError(f"{path}: the file is empty")
    return text
