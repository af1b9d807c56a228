"""The table in `explain` that shows how many nodes each of a gang's constraints removes."""

from gangsched.explain.answers import ConstraintCount, ShapeFit, quantities
from gangsched.model.filter_counts import FilterCounts


def shape_fit(counts: FilterCounts) -> ShapeFit:
    """A constraint that removes no node is shown only if the user wrote it."""
    constraints, before = [], counts.nodes
    for step in counts.steps:
        if step.left < before or step.declared:
            constraints.append(ConstraintCount(constraint=step.constraint, removes=before - step.left, left=step.left))
        before = step.left
    return ShapeFit(
        members=counts.members,
        example=counts.example,
        requests=quantities(counts.shape.requests),
        nodes=counts.nodes,
        constraints=constraints,
        fit=counts.fit,
    )
