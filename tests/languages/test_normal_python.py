"""Forms agree with CPython on edits of the very things that they drop."""

import ast
import inspect
import random
import re
import statistics
import textwrap
import warnings

from brains.languages.forms import Document


def tree_of(code):
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.dump(ast.parse(code))
        except SyntaxError:
            return None


def functions_of(module):
    """Their source without docstrings."""
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.FunctionDef):
            node.body = node.body[bool(ast.get_docstring(node)) :] or [ast.Pass()]
            yield ast.unparse(node)


def disturb(code, chance):
    """Add or remove parentheses, a comma or a level of indentation."""
    edges = [match.start() for match in re.finditer(r"\b|\W", code)]
    at = chance.randrange(len(edges))
    start, end = edges[at], edges[min(at + chance.randint(1, 12), len(edges) - 1)]
    head, tail = code[:start], code[start:]
    return chance.choice(
        [
            f"{head}({code[start:end]}){code[end:]}",
            head + re.sub(r"\(([^()]*)\)", r" \1 ", tail, count=1),
            head + re.sub(r"([)\]\n])", r",\1", tail, count=1),
            head + tail.replace(",", "", 1),
            head + tail.replace("\n    ", "\n", 1),
            head + tail.replace("\n", "\n    ", 1),
        ]
    )


def test_a_form_changes_exactly_when_the_syntax_tree_does():
    chance, outcomes = random.Random(0), set()
    for code in [*functions_of(statistics), *functions_of(textwrap)]:
        tree, form = tree_of(code), Document("a.py", code).form()
        for _ in range(20):
            edited = disturb(code, chance)
            if edited_tree := tree_of(edited):
                outcomes.add(edited_tree == tree)
                assert (Document("a.py", edited).form() == form) == (edited_tree == tree), edited
    assert outcomes == {True, False}
