"""Finds the tables that a page's lines draw."""

from itertools import pairwise

from sop_bundles.files.readers.pdf_parts import Box, Grid, around

_NEAR = 3.0
_MOST_RULES = 600  # once joined. More are a drawing's hatching


def find_grids(rules: list[Box]) -> list[Grid]:
    """Each set of lines that touch each other, from the smallest, so that a nested table comes first."""
    level = _joined([rule for rule in rules if rule.top == rule.bottom])
    upright = [
        _mirrored(one) for one in _joined([_mirrored(rule) for rule in rules if rule.top != rule.bottom])
    ]
    if len(level) + len(upright) > _MOST_RULES:
        return []
    groups: list[set[Box]] = []
    for line in upright:
        group = {line, *(other for other in level if _touch(other, line))}
        met = [other for other in groups if other & group]
        groups = [other for other in groups if not other & group] + [group.union(*met)]
    grids = [_grid(sorted(group)) for group in groups if len(group) > 1]
    return sorted((grid for grid in grids if grid.cells and grid.cells[0]), key=lambda grid: grid.box.area)


def _mirrored(box: Box) -> Box:
    return Box(box.top, box.left, box.bottom, box.right)


def _joined(level: list[Box]) -> list[Box]:
    """Level lines, with those that continue or double each other as one."""
    snapped, y = [], float("-inf")
    for rule in sorted(level, key=lambda rule: rule.top):
        y = y if rule.top - y <= _NEAR else rule.top
        snapped.append(Box(rule.left, y, rule.right, y))
    joined: list[Box] = []
    for rule in sorted(snapped, key=lambda rule: (rule.top, rule.left)):
        if joined and rule.top == joined[-1].top and rule.left <= joined[-1].right + _NEAR:
            joined[-1] = around([joined[-1], rule])
        else:
            joined.append(rule)
    return joined


def _touch(level: Box, upright: Box) -> bool:
    across = level.left - _NEAR <= upright.left <= level.right + _NEAR
    return across and upright.top - _NEAR <= level.top <= upright.bottom + _NEAR


def _positions(lines: list[float], start: float, end: float) -> list[float]:
    """The lines' positions, and the table's edge where none is drawn."""
    found = sorted(set(lines))
    return [start] * (found[0] - start > 2 * _NEAR) + found + [end] * (end - found[-1] > 2 * _NEAR)


def _grid(rules: list[Box]) -> Grid:
    whole = around(rules)
    level: dict[float, list[Box]] = {}
    upright: dict[float, list[Box]] = {}
    for rule in rules:
        lines, position = (level, rule.top) if rule.top == rule.bottom else (upright, rule.left)
        lines.setdefault(position, []).append(rule)
    xs = _positions(list(upright), whole.left, whole.right)
    ys = _positions(list(level), whole.top, whole.bottom)
    owners: list[list[int]] = []
    boxes: list[Box] = []
    for top, bottom in pairwise(ys):
        row: list[int] = []
        middle = (top + bottom) / 2
        walls = [x for x in xs[1:-1] if any(rule.holds(x, middle) for rule in upright[x])]
        for left, right in pairwise([xs[0], *walls, xs[-1]]):
            above = boxes[owners[-1][len(row)]] if owners and len(row) < len(owners[-1]) else None
            open_top = not any(rule.holds((left + right) / 2, top) for rule in level.get(top, ()))
            if above and open_top and (above.left, above.right) == (left, right):
                owner = owners[-1][len(row)]
                boxes[owner] = above._replace(bottom=bottom)
            else:
                owner = len(boxes)
                boxes.append(Box(left, top, right, bottom))
            row += [owner] * (xs.index(right) - xs.index(left))
        owners.append(row)
    return Grid(Box(xs[0], ys[0], xs[-1], ys[-1]), xs, ys, [[boxes[n] for n in row] for row in owners])
