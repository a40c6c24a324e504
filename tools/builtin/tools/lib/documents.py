"""Reads PDF, Word, Excel, PowerPoint and CSV files, a page or a row at a time."""

import argparse
import csv
import itertools
import posixpath
import re
import shlex
import subprocess
import sys
import zipfile
import zlib
from xml.etree import ElementTree

from common import Failure, missing, need

# Unless a range is asked for, printing stops after the page or row that passes this many characters.
FIRST_PART = 8000
# Word leaves the layout to the reader's program, so a page also ends after this many characters.
WORD_PAGE = 4000
MOST_UNPACKED = 200 << 20
PDF_TIMEOUT = 60
PDF_BATCH = 25
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def span(text):
    match = re.fullmatch(r"([1-9]\d*)(-([1-9]\d*)?)?", text)
    if not match:
        raise argparse.ArgumentTypeError("write it as 3, 3-5 or 3-")
    first = int(match[1])
    last = int(match[3] or sys.maxsize - 1) if match[2] else first
    if not first <= last < sys.maxsize:
        raise argparse.ArgumentTypeError("write the lower number first, as in 3-5")
    return range(first, last + 1)


def add_options(parser):
    parser.add_argument("--pages", "--rows", "--slides", dest="span", type=span, help="3, 3-5, or 1- for all")
    parser.add_argument("--sheet", help="a sheet's name or number")
    parser.add_argument("--find", help="print only the lines that hold this text, each with its page or row")
    parser.add_argument("--password", default="", help="of a locked PDF")


def show(path, args):
    """Prints the part of a file that args ask for, whatever the file's name says that it is."""
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
        if is_pdf(start):
            show_pdf(path, args)
        elif start.startswith(b"PK\x03\x04"):
            show_office(path, args)
        elif start.startswith(OLD_OFFICE):
            raise Failure(f"{path} is locked with a password, or in an Office format from before 2007. "
                          "Ask for an unlocked or newer copy, or run `mull sandbox install catdoc` "
                          "for catdoc, xls2csv and catppt")
        else:
            show_text(path, start, args)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise Failure(f"{path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, csv.Error) as error:
        raise Failure(f"{path} is damaged ({error}); ask for another copy") from error


def is_pdf(start):
    return b"%PDF-" in start[:1024]


def print_parts(parts, unit, command, args):
    """Prints (number, text) pairs, and says how to go on if it stops early. Returns whether any had text."""
    printed = 0
    found = False
    for number, text in parts:
        if printed > FIRST_PART and not args.span:
            searched = f" --find {shlex.quote(args.find)}" if args.find else ""
            print(f"[There is more: {command}{searched} --{unit}s {number}-{number + (99 if unit == 'row' else 4)}"
                  f" goes on, --{unit}s 1- prints all, and --find TEXT searches.]")
            break
        found = found or bool(text.strip())
        if args.find:
            lines = [f"{unit} {number}: {line.strip()}" for line in text.split("\n")
                     if args.find.casefold() in line.casefold()]
        elif unit == "row":
            lines = [f"{number}: {text}"] if text.strip() else []
        else:
            lines = [f"--- {unit} {number} ---", text.rstrip() or "[no text; it may be a picture]"]
        for line in lines:
            print(line)
            printed += len(line)
    if args.find and found and not printed:
        print(f"[No line holds {args.find!r}.]")
    return found


def numbered(texts, args):
    chosen = args.span or range(1, sys.maxsize)
    return itertools.islice(enumerate(texts, 1), chosen.start - 1, chosen.stop - 1)


def command_for(path, args):
    return "read " + shlex.quote(path) + (" --password …" if args.password else "")


def nothing_in(path, args):
    return Failure(f"{path} has no text" + (" in that range" if args.span else ""))


def poppler(program, path, args, *options):
    need(program, "poppler-utils")
    command = [program, "-upw", args.password, *options, "--", path] + (["-"] if program == "pdftotext" else [])
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=PDF_TIMEOUT)
    except subprocess.TimeoutExpired as error:
        raise Failure(f"reading {path} took over {PDF_TIMEOUT} seconds; try one page, with --pages") from error
    if "Incorrect password" in done.stderr:
        raise Failure(f"{path} is locked with a password; ask for it, and give it with --password")
    if done.returncode:
        raise Failure(f"{path} is damaged ({' '.join(done.stderr[-200:].split())}); ask for another copy")
    return done.stdout


def show_pdf(path, args):
    count = int(re.findall(r"^Pages:\s+(\d+)$", poppler("pdfinfo", path, args), re.MULTILINE)[-1])
    chosen = range(1, count + 1)[args.span.start - 1 : args.span.stop - 1] if args.span else range(1, count + 1)
    if not chosen:
        raise Failure(f"{path} has pages 1 to {count}")

    def pages():
        for first in chosen[::PDF_BATCH]:
            last = min(first + PDF_BATCH - 1, chosen[-1])
            text = poppler("pdftotext", path, args, "-layout", "-f", str(first), "-l", str(last))
            yield from zip(range(first, last + 1), text.split("\f"))

    print(f"[PDF, pages: {count}]")
    # Pages without text are passed over at the start, so that a scan is not printed as hundreds of empty ones.
    parts = itertools.dropwhile(lambda page: not page[1].strip(), pages())
    first = next(parts, None)
    look = f"pdftoppm -png -r 110 -singlefile -f {chosen[0]} {shlex.quote(path)} /tmp/scan && mull look /tmp/scan.png"
    if not first:
        raise Failure(f"{nothing_in(path, args)}, so it is probably a scan. To see a page: {look}. "
                      "For many pages, run `mull sandbox install tesseract-ocr`, and give the pictures to tesseract")
    if first[0] > chosen[0]:
        print(f"[The pages before {first[0]} have no text. To see one: {look}]")
    print_parts(itertools.chain([first], parts), "page", command_for(path, args), args)


def show_office(path, args):
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist() if member.filename.endswith(".xml")) > MOST_UNPACKED:
            raise Failure(f"{path} unpacks to over {MOST_UNPACKED >> 20} MB of text; ask for a part of it")
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            found = show_workbook(path, args)
        elif "word/document.xml" in names:
            pages = word_pages(archive)
            print(f"[Word, pages: {len(pages)}; Word may number them differently]")
            found = print_parts(numbered(pages, args), "page", command_for(path, args), args)
        elif "ppt/presentation.xml" in names:
            pages = slides(archive)
            print(f"[PowerPoint, slides: {len(pages)}]")
            found = print_parts(numbered(pages, args), "slide", command_for(path, args), args)
        else:
            raise Failure(f"{path} is a zip archive, not an Office document; `python3 -m zipfile -l` lists its files")
    if not found:
        raise nothing_in(path, args)


def name_of(element):
    return element.tag.rpartition("}")[2]


def attribute(element, name):
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)


def text_of(element):
    """Returns the text of a piece of Word's or PowerPoint's XML. A form feed marks the end of a page."""
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name == "lastRenderedPageBreak" or (name == "br" and attribute(element, "type") == "page"):
        return "\f"
    if name == "pStyle":
        heading = re.fullmatch(r"Heading(\d)", attribute(element, "val") or "")
        return "#" * int(heading[1]) + " " if heading else ""
    if name in ("Fallback", "tabs", "tabLst", "moveFrom"):  # copies of other text, and settings
        return ""
    if name == "tr":
        cells = (" ".join(text_of(cell).split()) for cell in element if name_of(cell) == "tc")
        return "| " + " | ".join(cells) + "\n"
    inside = "".join(map(text_of, element))
    return inside + {"p": "\n", "br": "\n", "tab": "\t", "numPr": "- "}.get(name, "")


def word_pages(archive):
    text = text_of(ElementTree.fromstring(archive.read("word/document.xml")))
    for name in sorted(archive.namelist()):
        extra = re.fullmatch(r"word/(footnotes|endnotes|comments|header|footer)\d*\.xml", name)
        if extra and (words := text_of(ElementTree.fromstring(archive.read(name))).strip()):
            text += f"\n[{extra[1]}]\n{words}\n"
    pages = []
    for page in filter(str.strip, text.split("\f")):
        pages.append("")
        for line in page.lstrip("\n").splitlines(keepends=True):
            if len(pages[-1]) > WORD_PAGE:
                pages.append("")
            pages[-1] += line
    return pages


def related(archive, part):
    """Returns the parts of an Office file that one part refers to, by their ids."""
    folder, name = posixpath.split(part)
    listing = f"{folder}/_rels/{name}.rels"
    if listing not in archive.namelist():
        return {}
    return {
        link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        for link in ElementTree.fromstring(archive.read(listing))
    }


def slides(archive):
    parts = related(archive, "ppt/presentation.xml")
    texts = []
    for slide in ElementTree.fromstring(archive.read("ppt/presentation.xml")).findall("{*}sldIdLst/{*}sldId"):
        part = parts[attribute(slide, "id")]
        text = text_of(ElementTree.fromstring(archive.read(part)))
        for other in related(archive, part).values():
            if other.startswith("ppt/notesSlides/"):
                text += "[notes]\n" + text_of(ElementTree.fromstring(archive.read(other)))
        texts.append(text)
    return texts


def row_text(cells):
    texts = ["" if cell is None else " ".join(str(cell).split()).removesuffix(" 00:00:00") for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts)


def show_workbook(path, args):
    try:
        import openpyxl  # only a workbook needs it
    except ImportError as error:
        raise missing("python3-openpyxl") from error
    with open(path, "rb") as one, open(path, "rb") as other:
        values = openpyxl.load_workbook(one, read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(other, read_only=True)
        names = [sheet.title for sheet in values.worksheets]
        print("[Excel, sheets: " + ", ".join(names) + "]")
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if args.sheet:
            names = [args.sheet if args.sheet in names else by_number.get(args.sheet)]
        if None in names:
            raise Failure(f"{path} has no sheet {args.sheet!r}")
        found = False
        for name in names:
            print(f"--- sheet {name} ---")
            command = f"read {shlex.quote(path)} --sheet {shlex.quote(name)}"
            found |= print_parts(numbered(sheet_rows(values[name], formulas[name]), args), "row", command, args)
        return found


def sheet_rows(values, formulas):
    """Yields each row's text. A formula that was never calculated is shown as it is written."""
    values.reset_dimensions()  # some programs write a wrong size
    formulas.reset_dimensions()
    for row, written in zip(values.values, formulas.values):
        yield row_text(formula if value is None else value for value, formula in zip(row, written))


def show_text(path, start, args):
    encoding = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    if "\0" in start.decode(encoding, "replace"):
        raise Failure(f"{path} is not a PDF, Word, Excel, PowerPoint or text file; `mull look` shows a picture")
    with open(path, encoding=encoding, errors="replace", newline="") as file:
        if path.lower().endswith((".csv", ".tsv")):
            csv.field_size_limit(MOST_UNPACKED)
            delimiter = max(",;\t", key=file.readline().count)
            file.seek(0)
            rows = map(row_text, csv.reader(file, delimiter=delimiter))
        else:
            rows = (line.rstrip() for line in file)
        if not print_parts(numbered(rows, args), "row", command_for(path, args), args):
            raise nothing_in(path, args)
    if "\ufffd" in start.decode(encoding, "replace")[:-1]:
        print("[It is not UTF-8, so some characters are wrong; convert it with iconv.]")
