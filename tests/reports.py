"""Looking at a report in a browser."""

import base64
import csv
import io

import numpy as np
from PIL import Image

HOSTILE = "<img src=x onerror=console.error(1)><b>&amp;{{7*7}}"
GROUPS = ("</script><a href='x'>b</a>", "=1+1")
SECRETS = ("Quetzalcoatl", "1987654", "Nabucodonosor")  # In two unused columns, and a name of no case.
CANVAS = "dialog .viewer canvas"


def drawn(page, selector=CANVAS):
    """(height, width, 3) the pixels of a canvas, once a view has come to rest."""
    page.wait_for_function(
        "s => [...document.querySelectorAll(s)].some(c => !c.title || c.width === 2 * c.clientWidth)",
        arg=selector,
    )
    address = page.locator(selector).first.evaluate("canvas => canvas.toDataURL()")
    return np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"))


def open_case(page, name):
    page.locator("#cases").get_by_role("link", name=name, exact=True).click()
    return wait_for_case(page, name)


def wait_for_case(page, name):
    page.wait_for_function(
        "n => document.querySelector('dialog[open] h2')?.lastChild.data === ` ${n}`", arg=name
    )
    return page.locator("dialog")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def saved(scope, name):
    """The download that a button starts."""
    with scope.page.expect_download() as download:
        press(scope, name)
    return download.value


def rows_of(download):
    return list(csv.DictReader(io.StringIO(download.path().read_text("utf-8-sig"))))
