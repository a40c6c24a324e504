"""Prints a document, or a part of it."""

import argparse

import documents
from common import run


def main():
    parser = argparse.ArgumentParser(prog="read", description="Print a PDF, Word, Excel, PowerPoint or CSV file.")
    parser.add_argument("file")
    documents.add_options(parser)
    args = parser.parse_args()
    documents.show(args.file, args)


run(main)
