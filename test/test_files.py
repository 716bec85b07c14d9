from riem_lfd_ros.files import replacing


def test_a_write_removes_the_scratch_file_of_a_dead_writer_and_not_of_a_live_one(tmp_path):
    path = tmp_path / "plan.csv"
    with replacing(path) as scratch:
        scratch.write_text("first")
    scratch.write_text("left by a killed writer")
    with replacing(path) as outer:
        outer.write_text("outer")
        with replacing(path) as inner:
            inner.write_text("inner")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("plan.csv", "outer")]
