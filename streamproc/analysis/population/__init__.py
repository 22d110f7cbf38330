"""The analyses of a whole population in Teixeira, Predictability in Human Mobility (2021), as tables.

Numbers in brackets are that thesis's sections, equations and tables.
"""
