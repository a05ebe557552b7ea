"""One overlay for each folder. Its docstring has what is particular to it, and these hold for all.

Results keep the keys and types of SOP-Bench's own, and fixed prose is in our words. Another task's id is "not
found". A token, path or reviewer id must be the task's own, and most other arguments only have to be sent.
Schema constraints that the data breaks are dropped. Stubs stay listed, count as distractors, and answer that
they have no data. An overlay with no process rules requires the calls of its reference program.
"""
