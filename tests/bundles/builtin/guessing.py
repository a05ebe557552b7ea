"""How far one gets without following the procedure: a constant answer, and a tree on the inputs."""

import re
from collections import Counter
from datetime import date

from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from sop_mcp.decision import FieldKind
from tests.bundles.builtin.suite import leaves


def decisions(bundle):
    return [repr(bundle.key(task).labels) for task in bundle.tasks]


def outcomes(bundle):
    """Each decision's label and boolean fields. A tree cannot copy an id or add up a sum, so a fair
    test of it leaves those fields out."""
    names = [f.name for f in bundle.procedure.fields if f.kind in (FieldKind.LABEL, FieldKind.BOOLEAN)]
    return [repr([key.labels[name] for name in names]) for key in map(bundle.key, bundle.tasks)]


def constant_rate(answers):
    return max(Counter(answers).values()) / len(answers)


def features(value):
    """Numbers and dates as quantities; text by its words, length and first number."""
    found = Counter()
    for path, leaf in leaves(value):
        found[f"{path} count"] += 1
        if isinstance(leaf, int | float):
            found[path] += leaf
        elif isinstance(leaf, str):
            found[f"{path} length"] += len(leaf)
            found.update(f"{path} has {word}" for word in re.findall(r"\b[a-z]+\b", leaf.lower()))
            if re.match(r"\d{4}-\d\d-\d\d", leaf):
                found[path] = date.fromisoformat(leaf[:10]).toordinal() - date(2000, 1, 1).toordinal()
            elif number := re.search(r"\d{1,9}", leaf):
                found[path] = int(number[0])
    return found


def tree_gain(seen, seen_answers, fresh, fresh_answers):
    """The lead of the best of three trees, on fresh feature rows, over the best constant answer there."""
    vectorizer = DictVectorizer(sparse=False)
    train, test = vectorizer.fit_transform(seen), vectorizer.transform(fresh)
    trees = (DecisionTreeClassifier(max_depth=d, min_samples_leaf=5, random_state=0) for d in (3, 6, None))
    best = max(tree.fit(train, seen_answers).score(test, fresh_answers) for tree in trees)
    return best - constant_rate(fresh_answers)


def input_tree_gain(seen, fresh):
    """`tree_gain` from the inputs of one loaded bundle to those of another."""
    rows = [[features(dict(task.input)) for task in bundle.tasks] for bundle in (seen, fresh)]
    return tree_gain(rows[0], outcomes(seen), rows[1], outcomes(fresh))
