import pytest

from offlens_devices import DeviceError, device_names, load_device, read_config

NEW_DEVICE = """
label = "Mine"
[parameters]
EU_count = 10
Frequency = "1.5 GHz"
FP32_lanes = 64
INT32_lanes = 64
Issue_lanes = 64
Threads_per_unit = 1024
Memory_BW = "100 GB/s"
L1_BW = 9e11
L2_BW = { value = "400 GB/s", source = "a guess", estimate = true }
L2_size = "2 MB"
"""


@pytest.mark.parametrize("name", device_names())
def test_every_value_has_a_source_and_the_hierarchy_makes_sense(name):
    device = load_device(name)
    assert all(len(each.source) > 10 and not each.source.endswith(".toml") for each in device.parameters.values())
    assert device["L1_BW"] >= device["L2_BW"] > device["Memory_BW"] > device["PCIe_BW"]
    assert device["FP32_lanes"] >= device["FP64_lanes"]


def test_sizes_are_binary_and_rates_decimal():
    device = load_device("gen9_gt3").with_values(
        {"scale.L3_size": "3 MB", "Memory_BW": "30 GB/s", "XVE_count": 96}, "test"
    )
    assert (device["L2_size"], device["Memory_BW"], device["EU_count"]) == (3 << 20, 30e9, 96)
    assert device["L1_BW"] == 2 * load_device("gen9_gt3e")["L1_BW"]


def test_a_new_device_from_one_file(mandelbrot):
    mandelbrot.write("mine.toml", NEW_DEVICE)
    done = mandelbrot.offlens("--collect=projection", "--custom-config=mine.toml")
    assert "on Mine (mine)" in done.stdout and "no double precision" in done.stderr


def test_the_flat_configuration_names_its_device(mandelbrot):
    mandelbrot.write("config.toml", 'device_id = "gen9_gt2"\nEU_count = 96\n')
    assert (
        "(gen9_gt2) with EU_count=96"
        in mandelbrot.offlens("--collect=projection", "--custom-config=config.toml").stdout
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("EU_count = -4", "EU_count = -4 is impossible"),
        ("Memory_BW = nan", "Memory_BW = nan is not a number"),
        ("EU_count = true", "EU_count = True is not a number"),
        ('L3_size = "3 GHz"', "is not a number of B"),
        ("[scale]\nFrequncy = 1e9", "Did you mean Frequency?"),
        ('device_id = "gen9"', "device_id: There is no device gen9"),
        ("EU_count = { value = -4, source = 'a guess' }", "EU_count = -4 is impossible"),
        ("# nothing yet", "is empty"),
        ("EU_count = ", "cannot be read as TOML"),
        (NEW_DEVICE.replace("Memory_BW", "#"), "lacks Memory_BW"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_key_and_reason(tmp_path, text, words):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(DeviceError) as refusal:
        load_device("a100").with_values(read_config(path).values, str(path))
    assert "bad.toml" in str(refusal.value) and words in str(refusal.value)
