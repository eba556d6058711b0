"""Files as users save them, through `segment` and the readers."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_geometry import random_wall, seeds

from mirror_perception.errors import InputError
from mirror_perception.evaluation.metrics import iou
from mirror_perception.files import read_mask, read_rgb, replacing, write_image
from mirror_perception.geometry.mirrors_file import Entry, load_mirrors, save_mirrors
from mirror_perception.settings import parse_settings, read_parameter_file

MIRRORS = "version: 1\nframe: map\nmirrors:\n- name: gym\n  start: [1, 2]\n  end: [3.5, 2]\n  top: 2.2\n"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch") / "mirrors.yaml"


def test_segment_gives_each_form_of_an_image_the_same_mask(views, tmp_path, cli):
    rgb, _, truth = views[0]
    source, out = tmp_path / "in", tmp_path / "out"
    write_image(source / "clean.png", rgb)
    write_image(source / "deep.png", rgb.astype(np.uint16) * 257)
    Image.fromarray(rgb).convert("RGBA").save(source / "salle de bain é.PNG")
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(rgb)).save(source / "turned.png", exif=exif)
    (source / "._clean.png").write_text("resource fork")
    cli("segment", source, "--out", out)
    masks = {path.stem: np.asarray(Image.open(path)) for path in out.iterdir()}
    assert masks.keys() == {"clean", "deep", "salle de bain é", "turned"}
    assert all(np.array_equal(mask, masks["clean"]) for mask in masks.values())
    assert set(np.unique(masks["clean"])) == {0, 255} and iou(masks["clean"] > 0, truth) > 0.6

    assert "--overwrite" in cli("segment", source, "--out", out, status=1)
    assert "is an input" in cli("segment", source, "--out", source, "--overwrite", status=1)
    (source / "broken.JPG").write_bytes(b"\xff\xd8\xff")
    assert "broken.JPG" in cli("segment", source, "--out", tmp_path / "again", status=1)
    assert len(list((tmp_path / "again").iterdir())) == 4


def test_segment_a_video(views, tmp_path, cli):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (256, 192))
    for rgb, _, _ in views[:3]:
        writer.write(rgb[..., ::-1].copy())
    writer.release()
    cli("segment", tmp_path / "clip.avi", "--out", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0000.png", "0001.png", "0002.png"]


def test_depth_tells_segment_a_mirror_from_a_picture_of_one(views, tmp_path, cli):
    rgb, depth, truth = views[0]
    for name, values in (("mirror", depth), ("poster", np.full_like(depth, 1500))):
        write_image(tmp_path / f"image/{name}.png", rgb)
        write_image(tmp_path / f"depth/{name}.png", values)
    info = tmp_path / "camera.yaml"
    info.write_text(
        "image_width: 256\nimage_height: 192\ncamera_matrix: {data: [167, 0, 127.5, 0, 167, 95.5, 0, 0, 1]}"
    )
    cli(
        "segment",
        tmp_path / "image",
        "--out",
        tmp_path / "out",
        "--depth",
        tmp_path / "depth",
        "--camera-info",
        info,
    )
    assert iou(read_mask(tmp_path / "out/mirror.png"), truth) > 0.6
    assert read_mask(tmp_path / "out/poster.png").mean() < 0.002


@pytest.mark.parametrize("form", ["ones", "full", "bits", "palette", "grey palette", "red", "deep"])
def test_mask_forms(form, tmp_path):
    mask = np.random.default_rng(0).random((9, 7)) > 0.5
    ones = mask.astype(np.uint8)
    arrays = {
        "full": ones * 255,
        "bits": mask,
        "red": np.dstack([ones * 128, ones * 0, ones * 0]),
        "deep": ones * np.uint16(65535),
    }
    image = Image.fromarray(arrays.get(form, ones))
    if "palette" in form:
        image.putpalette([0, 0, 0, 128, 0, 0] if form == "palette" else [0, 0, 0, 255, 255, 255])
    image.save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), mask)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="megapixels"):
        read_rgb(tmp_path / "huge.png")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "kept.yaml").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@given(seeds)
def test_walls_survive_saving(scratch, rng):
    wall = random_wall(rng)
    save_mirrors(scratch, "map", [Entry.describe(wall, "é: #1", learned=True)])
    (entry,) = load_mirrors(scratch, "map")
    np.testing.assert_allclose(entry.wall().corners_m, wall.corners_m, atol=1e-3)
    assert (entry.name, entry.learned) == ("é: #1", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_as_windows_saves_it(scratch, encoding):
    scratch.write_text(MIRRORS, encoding, newline="\r\n")
    assert load_mirrors(scratch, "map") == [Entry(name="gym", start=(1, 2), end=(3.5, 2), top=2.2)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("start", "strat", "did you mean 'start'"),
        ("frame: map", "frame: odom", "not the map frame"),
        ("version: 1", "version: 2", "newer format"),
        ("3.5", "3,5", "mirrors.0.end"),
        ("2.2", ".nan", "finite"),
        ("2.2", "-1", "above bottom"),
        ("  top", "mirrors: []\n#", "line 7.*repeated"),
        ("  top", "\ttop", "line 7"),
        ("gym", "[" * 5000, "nest too deep"),
        ("gym", "x" * 300_000, "KiB"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_mirrors_file_is_named(scratch, old, new, cause):
    scratch.write_text(MIRRORS.replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_mirrors(scratch, "map")


@given(st.integers(0, len(MIRRORS)), st.text(max_size=5))
def test_any_edit_loads_or_is_refused(scratch, position, text):
    scratch.write_text(MIRRORS[:position] + text + MIRRORS[position + 1 :], "utf-8")
    try:
        assert all(entry.wall().width_m > 0 for entry in load_mirrors(scratch, "map"))
    except InputError as error:
        assert scratch.name in str(error)


def test_parameter_files(scratch):
    scratch.write_text(
        "/**:\n  ros__parameters:\n    threshold: 1\n    use_sim_time: true\n"
        "amcl:\n  ros__parameters:\n    x: 1\n",
        "utf-8-sig",
    )
    assert parse_settings(read_parameter_file(scratch)).threshold == 1
    with pytest.raises(InputError, match="did you mean 'odom_frame'"):
        parse_settings({"odom_frme": "odom"})
