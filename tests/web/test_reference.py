import json
import re

import jsonschema
import pytest
from openapi_spec_validator import validate

from scripts.generate_reference import ROOT, files
from tests.service.hosting import Hosted, commuter, hourly


def schema(name):
    return json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())


def test_the_generated_files_are_current():
    stale = [path for path, text in files().items() if (ROOT / path).read_text("utf-8") != text]
    assert not stale, "run `make schemas`"


def test_the_served_description_is_valid_and_describes_the_replies(service):
    api = service.get("/openapi.json").json()
    validate(api)
    service.send(commuter("u") + hourly("new", "A"))
    for method, pattern, path, body in [
        ("post", "/v1/events", None, [*hourly("v", "A"), {}]),
        ("get", "/v1/users/{user}", "/v1/users/u", None),
        ("get", "/v1/users/{user}", "/v1/users/new", None),
        ("get", "/v1/users/{user}", "/v1/users/nobody", None),
        ("get", "/v1/users/{user}/gate", "/v1/users/u/gate", None),
        ("get", "/v1/users/{user}/gate", "/v1/users/u/gate?load=9", None),
        ("post", "/v1/gate", None, {"users": ["u", "new", "nobody"]}),
        ("get", "/readyz", None, None),
    ]:
        reply = service.request(method.upper(), path or pattern, body)
        described = api["paths"][pattern][method]["responses"][str(reply.status)]["content"]
        jsonschema.validate(
            reply.json(), described["application/json"]["schema"] | {"components": api["components"]}
        )


def test_the_event_schema_agrees_with_intake(service):
    moment = {"user": "u", "time": "2026-01-04T08:15:00Z"}
    events = [
        moment | {"cell": "A17", "context": {"weather": "rain"}},
        moment | {"lat": 48.8, "lon": 2.3},
        {"user": 7, "time": 1_767_514_500, "cell": 2367.0},
        moment,
        moment | {"lat": 48.8},
        moment | {"lat": 91, "lon": 2.3},
        moment | {"cell": ["A"]},
        {"time": 1_767_514_500, "cell": "A"},
    ]
    rejected = service.send(events)["rejected"]
    validator = jsonschema.Draft202012Validator(schema("event"))
    invalid = [index for index, event in enumerate(events) if not validator.is_valid(event)]
    assert invalid == [each["index"] for each in rejected] == [3, 4, 5, 6, 7]
    for reject in rejected:
        jsonschema.validate(reject, schema("reject"))


@pytest.mark.parametrize(
    "settings", [{}, {"tasks": "next_place", "measures": "entropy", "slot": "none"}], ids=str
)
def test_estimates_fit_their_schema_whatever_the_settings(tmp_path, settings):
    with Hosted(tmp_path, **settings) as service:
        service.send(commuter("u"))
        estimate = service.estimate("u")
    jsonschema.validate(estimate, schema("estimate"))
    estimate["next_place"]["entropy"] = "low"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(estimate, schema("estimate"))


def test_every_metric_is_documented(service):
    served = set(re.findall(r"# TYPE streamproc_(\w+)", service.get("/metrics").body.decode()))
    assert len(served) > 20
    documented = re.findall(r"`(\w+)", (ROOT / "docs" / "monitoring.md").read_text())
    assert served <= {*documented, *(name.removesuffix("_bucket") for name in documented)}
