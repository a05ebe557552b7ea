"""The shifts: ordinary bundles, which use only what any cases.py may.

In each, handbook/ holds the text, rules.csv its clauses, rules.py what the seed sets, and wording.py the
mail. The modules import each other by their full names, so change those names in a copy.

A change to the default tasks or handbook makes earlier scores incomparable. If it is meant, pin the new hash:

    python -m tests.bundles.shifts.suite NAME > tests/bundles/shifts/hashes/NAME.txt
    pytest tests/bundles/shifts -k NAME
"""
