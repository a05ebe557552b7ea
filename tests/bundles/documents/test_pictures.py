import io

import pytest
from PIL import ExifTags, Image

from sop_bundles.files.pictures import Pictures
from tests.bundles.documents.support import paragraph, read, word


def marked(kind="PNG", orientation=1):
    """White, 64 by 32, with its top left quarter black."""
    image, saved, exif = Image.new("RGB", (64, 32), "white"), io.BytesIO(), Image.Exif()
    image.paste("black", (0, 0, 32, 16))
    exif[ExifTags.Base.Orientation] = orientation
    image.save(saved, kind, exif=exif)
    return saved.getvalue()


def shape_of(data):
    """The size, and which corners are black: top left, top right, bottom left, bottom right."""
    image = Image.open(io.BytesIO(data)).convert("L")
    return image.size, "".join(".#"[image.getpixel((x, y)) < 128] for y in (2, -2) for x in (2, -2))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_a_picture_that_is_cut_short_is_refused(kind):
    Image.radial_gradient("L").save(saved := io.BytesIO(), kind)
    with pytest.raises(ValueError, match="damaged"):
        Pictures().add(saved.getvalue()[: saved.tell() * 3 // 4])


def test_a_photo_is_turned_as_its_camera_noted(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(marked("JPEG", 6))
    pictures = Pictures()
    in_cell = pictures.data(pictures.add(path.read_bytes(), path=path))
    assert shape_of(in_cell) == ((32, 64), ".#..")
    assert list(read(tmp_path, "a.md", "![](a.jpg)").pictures.values()) == [in_cell]


@pytest.mark.parametrize(
    ("turn", "transform", "expected"),
    [
        ('rot="5400000"', "rotate(90deg)", ((32, 64), ".#..")),
        ('flipH="1"', "scaleX(-1)", ((64, 32), ".#..")),
        ('flipV="1"', "scale(1, -1)", ((64, 32), "..#.")),
        ('rot="5400000" flipH="1"', "rotate(.25turn) scaleX(-1)", ((32, 64), "...#")),
    ],
)
def test_a_picture_is_turned_as_its_document_shows_it(tmp_path, turn, transform, expected):
    (tmp_path / "a.png").write_bytes(marked())
    drawn = (
        f'<a:pic><a:blipFill><a:blip r:embed="image"/></a:blipFill><a:spPr><a:xfrm {turn}/></a:spPr></a:pic>'
    )
    files = {
        "a.docx": word(paragraph(f"<w:r><w:drawing>{drawn}</w:drawing></w:r>"), image=marked()),
        "a.html": f'<img src="a.png" style="transform:{transform}">',
    }
    shown = [data for name in files for data in read(tmp_path, name, files[name]).pictures.values()]
    assert list(map(shape_of, shown)) == [expected] * 2


def test_a_picture_in_a_frame_is_cropped_to_it(tmp_path):
    (tmp_path / "a.png").write_bytes(marked())
    page = '<span style="overflow:hidden;width:64px;height:64px">'
    page += '<img src="a.png" width=128 height=64 style="margin-left:-64px"></span>'
    assert list(map(shape_of, read(tmp_path, "a.html", page).pictures.values())) == [((32, 32), "....")]
