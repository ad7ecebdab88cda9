"""Profiles: loading, overriding, marks, and the values at an operating point."""

import math
import re

import numpy as np
import pytest

from neuroev import InputError
from neuroev.files import presets
from neuroev.sensors import AnyProfile, Profile
from neuroev.settings import Settings

NAMES = ["ideal", "atis-gen1", "dvs128", "davis240c", "davis346", "dvxplorer", "gen31", "imx636", "genx320"]


class Holder(Settings):
    sensor: AnyProfile


def written(folder, text, name="mine.toml", encoding="utf-8"):
    (folder / name).write_text(text, encoding=encoding)
    return folder / name


def test_the_built_in_profiles():
    assert set(presets("profiles")) == set(NAMES)
    assert (Profile.load("ideal").pixel.threshold_on, Profile.load("ideal").pixel.threshold_off) == (0.2, 0.2)


@pytest.mark.parametrize("name", NAMES)
def test_a_profile_starts_at_its_reference(name):
    profile = Profile.load(name)
    assert (profile.name, profile.lux, profile.temperature_c) == (name, profile.reference.lux, 25)
    at_reference = profile.leak_rate_hz(), profile.shot_rate_hz(), profile.latency_us(), profile.time_constant_us()
    figures = map(profile.figure, ("leak_rate_hz", "shot_rate_hz", "latency_us", "time_constant_us"))
    assert at_reference == pytest.approx(tuple(figures))


@pytest.mark.parametrize("name", NAMES)
def test_a_changed_profile_survives_a_file_and_a_table(name, tmp_path):
    profile = Profile.load(name, lux=5, threshold_on=0.1, hot_pixels=[{"x": 1, "y": 2, "rate_hz": 30}])
    profile.save(tmp_path / "saved.toml")
    assert Profile.load(tmp_path / "saved.toml") == Profile.parse(profile.to_table(), "table") == profile
    assert hash(Profile.load(tmp_path / "saved.toml")) == hash(profile)


def test_a_figure_can_be_named_in_three_ways():
    ways = {"refractory_us": 7}, {"pixel.refractory_us": 7}, {"pixel": {"refractory_us": 7}}
    assert {Profile.load("davis346", **way).pixel for way in ways} == {
        Profile.load("davis346").pixel.model_copy(update={"refractory_us": 7})
    }


def test_scene_light_is_converted_to_light_on_the_chip():
    profile = Profile.load("davis346", scene_lux=400, f_number=2, reflectance=0.5, lens_transmission=0.8)
    luminance = 400 * 0.5 / math.pi
    assert profile.lux == pytest.approx(math.pi * luminance * 0.8 / (4 * 2**2))


def test_a_changed_figure_loses_its_mark(tmp_path):
    original = Profile.load("davis346")
    assert [original.mark(name) for name in ("pixel.threshold_on", "jitter_us")] == ["reported", "assumed"]
    assert original.replace(threshold_on=original.pixel.threshold_on).mark("threshold_on") == "reported"
    original.save(tmp_path / "copy.toml")
    edited = written(tmp_path, (tmp_path / "copy.toml").read_text().replace("0.134", "0.3"))
    extending = written(tmp_path, 'extends = "davis346"\n[pixel]\nthreshold_on = 0.3', "child.toml")
    for changed in original.replace(threshold_on=0.3), Profile.load(edited), Profile.load(extending):
        assert (changed.mark("threshold_on"), changed.mark("threshold_off")) == ("assumed", "reported")


def test_a_file_extends_another_beside_it_and_pays_from_its_reference(tmp_path):
    written(tmp_path, "[pixel]\nthreshold_on = 0.3\n[noise]\nleak_rate_hz = 1", "base.toml")
    profile = Profile.load(written(tmp_path, 'extends = "base.toml"\nthreshold_on = 0.15'))
    assert (profile.name, profile.leak_rate_hz()) == ("mine", pytest.approx(2))


def test_figures_outside_their_tables_mean_the_same(tmp_path):
    bare = Profile.load(written(tmp_path, "threshold_on = 0.1\nleak_rate_hz = 1"))
    assert bare == Profile.load(written(tmp_path, "[pixel]\nthreshold_on = 0.1\n[noise]\nleak_rate_hz = 1"))


def test_a_new_reference_in_an_extending_file_is_where_it_starts(tmp_path):
    profile = Profile.load(written(tmp_path, 'extends = "davis346"\n[reference]\nlux = 50\ntemperature_c = 30'))
    assert (profile.lux, profile.temperature_c) == (50, 30)


def test_the_dark_is_slower_and_noisier():
    bright, dim = Profile.load("imx636"), Profile.load("imx636", lux=5)
    assert dim.latency_us() / bright.latency_us() == pytest.approx((1000.1 / 5.1) ** 0.43)
    assert dim.jitter_us() / bright.jitter_us() == pytest.approx(dim.time_constant_us() / bright.time_constant_us())
    assert dim.shot_rate_hz() / bright.shot_rate_hz() == pytest.approx((1005 / 10) ** 1.35)
    assert dim.contrast_gain() == pytest.approx(5 / 5.1)
    assert bright.shot_rate_hz(np.array([5.0, 1000])) == pytest.approx([dim.shot_rate_hz(), 0.01])


def test_leak_doubles_with_warmth_but_its_stray_light_part_follows_the_light():
    assert Profile.load("davis346", temperature_c=25 + 16).leak_rate_hz() == pytest.approx(4 * 0.15)
    lit = Profile.load("davis346", leak_hz_per_lux=1e-4, lux=3000, temperature_c=25 + 8)
    assert lit.leak_rate_hz() == pytest.approx(2 * 0.05 + 0.3)


def test_a_lower_threshold_has_its_price():
    keen = Profile.load("imx636", threshold_on=0.75 * 0.223, threshold_off=0.75 * 0.223)
    assert keen.leak_rate_hz() == pytest.approx(0.1 / 0.75)
    # Noise takes 1008 time constants to reach 4 times its RMS, and 42.6 to reach 3 times.
    assert keen.shot_rate_hz() == pytest.approx(0.01 * 1008 / 42.6, rel=0.002)
    assert Profile.load("imx636", threshold_on=0.75 * 0.223).shot_on_share() == pytest.approx(1008 / 1050.6, rel=0.001)


def test_a_faster_pixel_has_its_price():
    fast = Profile.load("imx636", time_constant_us=40 * 0.75**2)
    assert fast.shot_rate_hz() == pytest.approx(0.01 * 1008 / 42.6 / 0.75**2, rel=0.002)
    assert Profile.load("imx636", time_constant_us=80).shot_rate_hz() < 0.001


@pytest.mark.parametrize("source", ["davis346", {"profile": "davis346", "lux": 5, "pixel": {"jitter_us": 1}}])
def test_a_settings_field_dumps_the_whole_profile_and_reads_it_back(source):
    holder = Holder(sensor=source)
    assert holder.sensor == Profile.load(source)
    assert holder.to_table()["sensor"]["pixel"]["threshold_on"] == 0.134
    assert Holder.parse(holder.to_table(), "table") == holder


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("davis364", {}, "Did you mean 'davis346'?"),
        ("gone.toml", {}, "There is no file gone.toml"),
        (5, {}, "a name, a path or a table"),
        ({"lux": 5}, {}, "name the profile to start from"),
        ("ideal", {"luxx": 5}, "luxx: unknown key. Did you mean 'lux'?"),
        ("ideal", {"pixel.latency": 5}, "pixel.latency: unknown key. Did you mean 'latency_us'?"),
        ("ideal", {"leak_rate_hz": -1}, "noise.leak_rate_hz: should be greater than or equal to 0"),
        ("ideal", {"lux": math.nan}, "lux: should be a finite number"),
        ("ideal", {"lux": 5, "scene_lux": 5, "f_number": 2}, "either lux"),
        ("ideal", {"scene_lux": 5}, "f_number: a value is needed"),
        ("ideal", {"arbiter": "queue"}, "needs peak_rate_hz"),
        ("ideal", {"width": 10}, "both width and height"),
        ("ideal", {"marks": {"treshold_on": "fitted"}}, "Did you mean 'threshold_on'?"),
        ("ideal", {"refractory_us": 1, "pixel.refractory_us": 2}, "given twice"),
        ("davis346", {"leak_hz_per_lux": 1}, "leak_hz_per_lux"),
    ],
)
def test_a_bad_name_or_override_is_named(name, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Profile.load(name, **overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no figures"),
        ("version = 2\nnovelty = 1", "Upgrade neuroev"),
        ('extends = "ideal"\nversion = 2\nnovelty = 1', "Upgrade neuroev"),
        ('extends = "mine.toml"', "extends itself"),
        ("[pixel]\nthreshold_on = 0,2", "not valid TOML"),
        ("[pixle]\nthreshold_on = 0.2", "Did you mean 'pixel'?"),
        ("[pixel]\nleak_rate_hz = 0.2", "belongs under [noise]"),
        ("reference = 5", "reference"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{re.escape(message)}"):
        Profile.load(written(tmp_path, text))


def test_a_file_from_windows_reads_the_same(tmp_path):
    text = presets("profiles")["davis346"].read_text().replace("\n", "\r\n")
    assert Profile.load(written(tmp_path, text, encoding="utf-8-sig")) == Profile.load("davis346")


def test_the_later_of_a_table_and_a_dotted_key_wins():
    table, dotted = {"pixel": {"refractory_us": 1}}, {"pixel.refractory_us": 2}
    assert Profile.load("ideal", **table, **dotted).pixel.refractory_us == 2
    assert Profile.load("ideal", **dotted, **table).pixel.refractory_us == 1
