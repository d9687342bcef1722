from bench.features.own_encoder import weights_digest


def test_browsing_a_folder_of_weights_does_not_change_its_hash(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"1")
    before = weights_digest(tmp_path)
    (tmp_path / "@eaDir").mkdir()
    for name in (".DS_Store", "Thumbs.db", "desktop.ini", "@eaDir/model.pt"):
        (tmp_path / name).write_bytes(b"2")
    assert weights_digest(tmp_path) == before
    (tmp_path / "config.json").write_bytes(b"{}")
    assert weights_digest(tmp_path) != before
