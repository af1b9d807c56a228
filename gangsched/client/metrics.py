"""The client's metrics, which the operator serves along with its own."""

from prometheus_client import Counter

API_ERRORS = Counter(
    "gangsched_api_errors", "Failed requests, by status code or none. 404 and 409 are answers.", ["code"]
)
for _code in ("none", "429", "500"):
    API_ERRORS.labels(_code)
