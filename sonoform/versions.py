"""The release, and the versions by which saved results and exports are known to be out of date.

Raise a version with any change to what it covers. tests/test_golden.py fails if an output changes without it.
New shipped weights need no new version, because their content is hashed.
"""

__version__ = "0.4.0"

RESULT_VERSIONS = {"sections": 2, "caption": 3}  # raise one when audio decoding or that analysis changes
EXPORTS_VERSION = 5  # every format that is made from a result, the pages included
