from pathlib import Path

from aheadscore.ui.store import store_pages
from tests.release import episode
from tests.release.sample import thaw
from tests.support.live import serving
from tests.support.stores import using_store


def test_a_record_of_an_earlier_release_opens_from_its_sums(tmp_path):
    with using_store(tmp_path) as client, serving(store_pages()) as pages:
        thaw(Path(episode.__file__).with_name("format1-0.2-episode"), client, episode.deploy)
        (model,) = pages.open().table("models")
        visit = pages.open().click(model)
    assert visit.response.ok and "kept no rows" in visit.text and "Open since" in visit.text
