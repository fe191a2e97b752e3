import pytest
import widget_checks


@pytest.mark.parametrize(
    "check", [widget_checks.check_live, widget_checks.check_retrain, widget_checks.check_upload]
)
def test_widgets(check):
    check()
