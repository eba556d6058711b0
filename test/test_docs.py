"""The manual and the configuration name what the code has."""

import re

import yaml
from conftest import ROOT

from mirror_perception.relay.topics import INPUTS, OUTPUTS
from mirror_perception.settings import Settings, parameter_table, parse_settings, read_parameter_file

REFERENCE = (ROOT / "docs/reference.md").read_text()


def test_the_reference_holds_the_generated_parameter_table_and_every_topic():
    assert parameter_table() in REFERENCE
    assert all(f"`{topic}`" in REFERENCE for topic in (*INPUTS, *OUTPUTS))


def test_the_example_parameters_are_the_defaults():
    assert parse_settings(read_parameter_file(ROOT / "config/detector.yaml")) == Settings()


def test_the_configuration_names_real_topics():
    for path in (ROOT / "config").iterdir():
        assert yaml.safe_load(path.read_text())
        assert set(re.findall(r" /(mirror[\w/]+)", path.read_text())) <= {*OUTPUTS, "mirror/keepout_info"}
    assert all(
        preset.keys() <= INPUTS.keys()
        for preset in yaml.safe_load((ROOT / "mirror_perception/cameras.yaml").read_text()).values()
    )


def test_links_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
