import gzip
import runpy

from support import ROOT


def test_the_sample_crawl_is_built_from_its_pages():
    script = runpy.run_path(str(ROOT / "examples" / "make_sample_crawl.py"))
    # Compressed bytes differ between zlib builds.
    assert gzip.decompress(script["build"]()) == gzip.decompress(script["CRAWL"].read_bytes())
