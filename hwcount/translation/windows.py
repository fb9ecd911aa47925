"""Translating the window of code that a program has put in a mailbox."""

from hwcount.kernel.shared.translated_code import Mailbox, learn_form
from hwcount.translation.instructions import describe


def translate(mailbox: Mailbox) -> None:
    while (place := mailbox.generate()) is not None:
        code = mailbox.code_at(place)
        if form := describe(code):
            learn_form(code, form)
        else:
            mailbox.end_window(place)
