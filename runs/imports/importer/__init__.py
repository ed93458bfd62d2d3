"""The code of an import's run. It needs nothing but Python 3.8, since the usual images lack even git.

It leaves the files in `files/` of the output folder, and beside them a receipt.
"""
