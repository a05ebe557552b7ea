"""Ablations of a bundle: distractor tools, transient faults, writes that time out and irrelevant fields.

An ablation keeps the tasks, their hashes, the labels and `procedure_hash`, so that its runs pair with plain
ones. It keeps no state: a reply is a function of the seed, the task and the episode's history.
"""
