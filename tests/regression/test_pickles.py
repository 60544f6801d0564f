"""Estimators that an earlier release pickled still load."""

import base64
import pickle

import pytest
from sklearn.base import clone

from tests.regression.test_known_answers import load_table

# LADRegression(standard_errors=True), QuantileRegression([0.25, 0.75]) and ChebyshevRegression(), fitted to
# the stack loss data and pickled at commit 797d5a9. Do not regenerate it.
RELEASED_PICKLE = """
gASV1gQAAAAAAABdlCiMImZvcm11bGF0aW9ucy5yZWdyZXNzaW9uLmVzdGltYXRvcnOUjA1MQURSZWdyZXNzaW9ulJOUKYGUfZQojA1maXRf
aW50ZXJjZXB0lIiMC2Zvcm11bGF0aW9ulE6MBnNvbHZlcpROjA9zdGFuZGFyZF9lcnJvcnOUiIwRZmVhdHVyZV9uYW1lc19pbl+UjBZudW1w
eS5fY29yZS5tdWx0aWFycmF5lIwMX3JlY29uc3RydWN0lJOUjAVudW1weZSMB25kYXJyYXmUk5RLAIWUQwFilIeUUpQoSwFLA4WUaA6MBWR0
eXBllJOUjAJPOJSJiIeUUpQoSwOMAXyUTk5OSv////9K/////0s/dJRiiV2UKIwHYWlyZmxvd5SMCXdhdGVydGVtcJSMCGFjaWRjb25jlGV0
lGKMDm5fZmVhdHVyZXNfaW5flEsDjBFpbnRlcmNlcHRfc3RkZXJyX5RoC4wGc2NhbGFylJOUaBeMAmY4lImIh5RSlChLA4wBPJROTk5K////
/0r/////SwB0lGJDCDYqPJ8GkRxAlIaUUpSMDGNvZWZfc3RkZXJyX5RoDWgQSwCFlGgSh5RSlChLAUsDhZRoKIlDGLO5BMxUP8A/QSxxwu/f
1T8bZs59Xe6uP5R0lGKME2ludGVyY2VwdF9pbnRlcnZhbF+UaA1oEEsAhZRoEoeUUpQoSwFLAoWUaCiJQxBougmF8WBLwJj3CqVRnzjAlHSU
YowOY29lZl9pbnRlcnZhbF+UaA1oEEsAhZRoEoeUUpQoSwFLA0sChpRoKIlDMPaldlHwDOI/qkAmKFOY8T90Yu8lr9fCv4aBzcd0uPQ/NYZz
fyUbyL+WqgpP/wuxP5R0lGKMBWNvZWZflGgNaBBLAIWUaBKHlFKUKEsBSwOFlGgoiUMYpZPhUMue6j83lQ/jfl3iP9Rh3K9LKq+/lHSUYowK
aW50ZXJjZXB0X5RHwEPYTSvHmxqMCm9iamVjdGl2ZV+UR0BFCmNuj/QmdWJoAYwSUXVhbnRpbGVSZWdyZXNzaW9ulJOUKYGUfZQojAhxdWFu
dGlsZZRdlChHP9AAAAAAAABHP+gAAAAAAABljAVhbHBoYZRHAAAAAAAAAABoBohoCYloCmgNaBBLAIWUaBKHlFKUKEsBSwOFlGgaiV2UKGge
aB9oIGV0lGJoIksDaENoDWgQSwCFlGgSh5RSlChLAUsCSwOGlGgoiUMwAQAAAAAA4D/8///////vP9SxtzZMc5c8CMs9jbDc6z8gLPc0wnLv
PwAAAAAAAAAAlHSUYmhKaA1oEEsAhZRoEoeUUpQoSwFLAoWUaCiJQxAAAAAAAABCwGiE5Z5GGEvAlHSUYmhLaA1oEEsAhZRoEoeUUpQoSwFL
AoWUaCiJQxAIAAAAAKAwQNcIyz2NQDBAlHSUYnViaAGME0NoZWJ5c2hldlJlZ3Jlc3Npb26Uk5QpgZR9lChoBohoB05oCE5oCmgNaBBLAIWU
aBKHlFKUKEsBSwOFlGgaiV2UKGgeaB9oIGV0lGJoIksDaENoDWgQSwCFlGgSh5RSlChLAUsDhZRoKIlDGBdaqYoXdeI/KioyvTW8/T8fnmEI
7InVv5R0lGJoSkfAOyztJFwx0GhLR0AS+XeuKKyYdWJlLg==
"""


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_estimators_load_predict_and_refit():
    X, y = load_table("stackloss", "stackloss")
    lad, quantiles, chebyshev = pickle.loads(base64.b64decode(RELEASED_PICKLE))
    assert [lad.objective_, chebyshev.objective_] == pytest.approx([42.08115942, 4.743620607])
    for estimator in (lad, quantiles, chebyshev):
        assert estimator.predict(X) == pytest.approx(clone(estimator).fit(X, y).predict(X))
