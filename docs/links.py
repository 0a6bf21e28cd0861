"""A hook for MkDocs. It adds to the site the files outside this folder that the manual links to.

The pages link to those by their places in the repository, so that they read well as plain files.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"(?<=\]\()[^)#:]+(?=[)#])")


def _sources():
    return [*PAGES, *DOCS.rglob("*.md")]


def _place_in_site(path):
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return PAGES.get(path, f"source/{path.relative_to(ROOT).as_posix()}.txt")


def on_files(files, config):
    links = {
        (e.parent / link).resolve() for e in _sources() for link in LINK.findall(e.read_text())
    }
    for path in {*PAGES, *links}:
        if path.is_file() and not path.is_relative_to(DOCS):
            files.append(File.generated(config, _place_in_site(path), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    folder, own = Path(page.file.abs_src_path).parent, Path(page.file.src_uri).parent

    def within_site(link):
        return Path(os.path.relpath(_place_in_site((folder / link[0]).resolve()), own)).as_posix()

    return LINK.sub(within_site, markdown)
