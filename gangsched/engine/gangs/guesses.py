"""How long a gang will run if it does not say. A guess lets gangs in and orders them, but never evicts or promises."""

from math import inf

from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.run_history import RunClass
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, freeze

WITHOUT_HISTORY = 3600.0


def runtime_of(state: State, gang: Gang) -> float:
    """For how long the gang's waiting members would run if they started now. It is inf if they would never end.

    A deadline or a queue's maximum only bounds the run time, so a guess may undercut it.
    """
    spec = gang.spec
    if gang.placed:
        left = gang.run.started + (spec.declared or 0) - state.now
        return left if left > 0 else state.now - gang.run.started if is_expected_to_end(gang) else inf
    if spec.declared and not gang.history.evicted.overran:
        return spec.runtime or spec.declared
    if not is_expected_to_end(gang):
        return inf
    guess = state.history.guess(class_of(gang))
    return spec.runtime or WITHOUT_HISTORY if guess is None else min(guess, spec.runtime or inf)


def usual_runtime(state: State, gang: Gang) -> float:
    """How long gangs like this running one have usually run, or 0 if it is not expected to end."""
    return (state.history.median(gang.run.run_class) or WITHOUT_HISTORY) if gang.run.run_class else 0


def likely_runtime(state: State, gang: Gang) -> float:
    """Like `runtime_of`, but as likely too short as too long, so that a line of such guesses adds up."""
    most = runtime_of(state, gang)
    return most if most == inf or gang.spec.declared else min(most, state.history.median(class_of(gang)) or most)


def guessed_from(state: State, gang: Gang) -> tuple[str, ...]:
    """The user whose own runs give the gang's guess. It is empty if the guess is the same for every user."""
    if not gang.spec.user or gang.spec.declared or not state.history.has_own_guess(of := class_of(gang)):
        return ()
    return of.user


def is_expected_to_end(gang: Gang) -> bool:
    return bool(gang.spec.runtime) or all(each.finite for each in gang.pods.traits)


def class_of(gang: Gang, amounts: Amounts | None = None) -> RunClass:
    if amounts is None:
        amounts = freeze(gang.demand.least) if isinstance(gang.demand, Demand) else ()
    return RunClass(amounts, gang.spec.queue, (gang.key.namespace, gang.spec.user) if gang.spec.user else ())
