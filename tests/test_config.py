"""What config/ ships stays in step with the code. .ci/check-config runs promtool on it."""

import re
import tomllib
from pathlib import Path

import yaml
from pydantic import BaseModel

from gardener.settings import BrainSettings, Settings, load_settings

CONFIG = Path(__file__).parents[1] / "config"
EXAMPLE = CONFIG / "gardener.example.toml"


def test_the_example_shows_the_defaults():
    assert load_settings(EXAMPLE) == Settings(brains={"shop": {"roots": ["~/src/shop"]}})


def test_the_example_names_every_setting_with_a_valid_value():
    shown = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", EXAMPLE.read_text()))
    Settings(**shown)
    assert shown.pop("brains")["shop"].keys() == BrainSettings.model_fields.keys()
    assert {name: set(keys) for name, keys in shown.items()} == {
        name: set(type(section).model_fields)
        for name, section in Settings()
        if isinstance(section, BaseModel)
    }


def test_every_rule_has_a_test_in_which_it_fires():
    (group,) = yaml.safe_load((CONFIG / "alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((CONFIG / "alerts.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", ())]
    fired = {case["alertname"] for case in cases if case.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in group["rules"]}
