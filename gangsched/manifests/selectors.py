"""Label selectors and node selectors."""

from typing import cast, get_args

from gangsched.manifests.meta import Wire
from gangsched.model.selectors import NODE_NAME, NOTHING, Operator, Requirement, Selector, as_int64


class Expression(Wire):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class NodeTerm(Wire):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeSelector(Wire):
    node_selector_terms: tuple[NodeTerm, ...] = ()


def equalities(labels: dict[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def read_selector(selector: LabelSelector | None) -> Selector:
    """An absent selector matches nothing and an empty one everything. Raises ValueError."""
    if selector is None:
        return NOTHING
    return equalities(selector.match_labels) + tuple(_requirement(each, False) for each in selector.match_expressions)


def read_node_term(term: NodeTerm) -> Selector:
    """An empty term matches nothing. Raises ValueError."""
    requirements = [_requirement(each, True) for each in term.match_expressions]
    for field in term.match_fields:
        if field.key != "metadata.name" or field.operator not in ("In", "NotIn") or len(field.values) != 1:
            raise ValueError("matchFields takes metadata.name, In or NotIn, and one value")
        requirements.append(Requirement(NODE_NAME, cast(Operator, field.operator), field.values))
    return tuple(requirements) or NOTHING


def read_node_selector(selector: NodeSelector) -> tuple[Selector, ...]:
    """An unparsable term matches nothing, so it is an error only when no other term is left. Raises ValueError."""
    terms, flaw = [], None
    for term in selector.node_selector_terms:
        try:
            terms.append(read_node_term(term))
        except ValueError as error:
            flaw = error
    if flaw and not terms:
        raise flaw
    return tuple(terms)


def _requirement(expression: Expression, numeric: bool) -> Requirement:
    key, operator, values = expression.key, expression.operator, expression.values
    if operator not in get_args(Operator) or (operator in ("Gt", "Lt") and not numeric):
        raise ValueError(f"the selector on {key} has the unknown operator {operator!r}")
    if operator in ("Gt", "Lt"):
        if len(values) != 1 or as_int64(values[0]) is None:
            raise ValueError(f"the selector {key} {operator} needs one integer, not {','.join(values)!r}")
    elif bool(values) != (operator in ("In", "NotIn")):
        raise ValueError(f"the selector {key} {operator} {'takes no' if values else 'needs'} values")
    return Requirement(key, cast(Operator, operator), tuple(sorted(values)))
