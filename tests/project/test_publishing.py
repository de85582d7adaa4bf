import pytest

from bemps_core.round.runner import Runner


class Listening(Runner):
    def __init__(self):
        self.published = []

    def publish(self, snapshot):
        self.published.append(snapshot.events)


@pytest.mark.parametrize(("page", "times"), [(None, 0), ("#/experiments/1", 0), ("", 1)])
def test_only_a_round_that_mlflow_missed_is_published_again(begun, page, times):
    if page is not None:
        begun.project.mlflow_page.write_text(page)
    begun.project.publish_missed(begun.project.settings(), runner := Listening())
    assert runner.published == [begun.state.length] * times
