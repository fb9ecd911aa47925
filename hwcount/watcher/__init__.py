"""The code that runs inside a Python program, to learn the names of its data and its code.

A command gets a copy of this folder, since it may have another interpreter and no hwcount. So these
modules run on Python 3.8 and import each other relatively. They import nothing from a file that the
program could have its own version of, and they call none of the program's code.
"""
